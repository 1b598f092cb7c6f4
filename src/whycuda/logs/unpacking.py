"""Unpacks a log that gzip, xz or bzip2 has compressed, as a stream."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from typing import Any

from whycuda.model.base import WhycudaError

_CHUNK = 1 << 18
_DEEPEST_PACKING = 3
_TIGHTEST_PACKING, _ALWAYS_UNPACKED = 10_000, 64 << 20
"""xz packs one endlessly repeated line 7,000 to 1."""


class Unpacker:
    """For one log, which may have been compressed again."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._depth = self._packed_size = 0

    def unpacked(self, head: bytes, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Takes off one layer. `head` is the start of `chunks`."""
        self._depth += 1
        if self._depth > _DEEPEST_PACKING:
            raise self._refusal(f"is compressed over {_DEEPEST_PACKING} times")
        packed = _Joined(self._counted(chunks) if self._depth == 1 else chunks)
        opener: Any = {0x1F: gzip.open, 0xFD: lzma.open}.get(head[0], bz2.open)
        size = 0
        try:
            with opener(io.BufferedReader(packed)) as file:
                while chunk := file.read1(_CHUNK):
                    size += len(chunk)
                    if size > max(_ALWAYS_UNPACKED, self._packed_size * _TIGHTEST_PACKING):
                        raise self._refusal(f"unpacks to over {_TIGHTEST_PACKING:,} times its size")
                    yield chunk
        except EOFError:
            return  # a job that was killed leaves its compressed log cut short
        except (OSError, zlib.error, lzma.LZMAError) as error:
            raise WhycudaError(f"{self._name} is a damaged compressed file: {error}") from error

    def _counted(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._packed_size += len(chunk)
            yield chunk

    def _refusal(self, why: str) -> WhycudaError:
        return WhycudaError(f"{self._name} {why}: if it is a log, unpack it first")


class _Joined(io.RawIOBase):
    """Chunks as the file that the standard library's unpackers want."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
