"""Turns a file as people have it into chunks of text in an encoding that extends ASCII."""

import codecs
import io
import re
import zlib
from collections.abc import Iterator
from itertools import chain
from typing import IO, Any

import msgspec

from whycuda.model.base import Record, WhycudaError

_CHUNK = 1 << 18
_LARGEST_NOTEBOOK = 48 << 20
_DEEPEST_PACKING = 3
_TIGHTEST_PACKING, _ALWAYS_UNPACKED = 10_000, 64 << 20
"""xz packs one endlessly repeated line 7,000 to 1."""
_NOTEBOOK = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|nbformat|nbformat_minor|metadata)"')
_PACKED = re.compile(rb"\x1f\x8b|\xfd7zXZ\0|BZh\d1AY")
_NOT_TEXT = re.compile(
    rb"\x7fELF|MZ\x90|\x89PNG|\xff\xd8\xff|%PDF-|PK\x03\x04|GIF8|\x28\xb5\x2f\xfd"
)
_CONTROL = re.compile(rb"[\x01-\x06\x0e-\x1a\x1c-\x1f]")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_log(stream: IO[bytes] | IO[str], name: str) -> Iterator[bytes]:
    """Unpacks, decodes and takes the outputs of a notebook. Refuses what is not text."""
    chunks: Iterator[bytes] = iter(lambda: _encoded(stream.read(_CHUNK)), b"")
    head, chunks = _peek(chunks)
    if _PACKED.match(head):
        head, chunks = _fully_unpacked(head, chunks, name)
    if encoding := _wide_encoding(head):
        head, chunks = _peek(map(str.encode, codecs.iterdecode(chunks, encoding, "replace")))
    if _NOT_TEXT.match(head) or len(_CONTROL.findall(head)) > 2 + len(head) // 25:
        raise WhycudaError(f"{name} is binary data, not a log: give the text of the error")
    return _notebook_outputs(chunks, name) if _NOTEBOOK.match(head) else chunks


def _encoded(chunk: bytes | str) -> bytes:
    return chunk.encode(errors="replace") if isinstance(chunk, str) else chunk


def _peek(chunks: Iterator[bytes], size: int = 4096) -> tuple[bytes, Iterator[bytes]]:
    start = bytearray()
    for chunk in chunks:
        start += chunk
        if len(start) >= size:
            break
    return bytes(start[:4096]), chain([bytes(start)], chunks)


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


def _fully_unpacked(
    head: bytes, chunks: Iterator[bytes], name: str
) -> tuple[bytes, Iterator[bytes]]:
    packed_size = 0

    def counted(packed: Iterator[bytes]) -> Iterator[bytes]:
        nonlocal packed_size
        for chunk in packed:
            packed_size += len(chunk)
            yield chunk

    def limited(unpacked: Iterator[bytes]) -> Iterator[bytes]:
        size = 0
        for chunk in unpacked:
            if (size := size + len(chunk)) > max(_ALWAYS_UNPACKED, packed_size * _TIGHTEST_PACKING):
                raise WhycudaError(
                    f"{name} unpacks to over {_TIGHTEST_PACKING:,} times its size: "
                    "if it is a log, unpack it first"
                )
            yield chunk

    chunks = counted(chunks)
    for _ in range(_DEEPEST_PACKING):
        head, chunks = _peek(limited(_unpacked(head, chunks, name)))
        if not _PACKED.match(head):
            return head, chunks
    raise WhycudaError(f"{name} is compressed over {_DEEPEST_PACKING} times: unpack it first")


def _unpacked(head: bytes, chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    import bz2
    import gzip
    import lzma

    opener: Any = {0x1F: gzip.open, 0xFD: lzma.open}.get(head[0], bz2.open)
    try:
        with opener(io.BufferedReader(_Joined(chunks))) as file:
            yield from iter(lambda: file.read1(_CHUNK), b"")
    except EOFError:
        return  # a job that was killed leaves its compressed log cut short
    except (OSError, zlib.error, lzma.LZMAError) as error:
        raise WhycudaError(f"{name} is a damaged compressed file: {error}") from error


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) // 4 and min(even, odd) <= len(head) // 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


class _Data(Record, frozen=True):
    plain: str | list[str] = msgspec.field(default="", name="text/plain")


class _Output(Record, frozen=True):
    text: str | list[str] = ""
    data: _Data = _Data()
    traceback: list[str] = []
    ename: str = ""
    evalue: str = ""

    def printed(self) -> str:
        error = "\n".join(self.traceback)
        if self.evalue.partition("\n")[0] not in error:
            error += f"\n{self.ename}: {self.evalue}"
        return ("".join(self.text) + "".join(self.data.plain) + error).strip("\n")


class _Cell(Record, frozen=True):
    outputs: list[_Output] = []


class _Notebook(Record, frozen=True):
    cells: list[_Cell]


def _notebook_outputs(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Leaves out the cells' code and prose, which may quote errors that did not happen."""
    _, chunks = _peek(chunks, _LARGEST_NOTEBOOK)
    whole = next(chunks)
    try:
        notebook = msgspec.json.decode(whole.removeprefix(codecs.BOM_UTF8), type=_Notebook)
    except (ValueError, RecursionError):
        return chain([whole], chunks)  # cut short, huge, or other JSON: read it as plain text
    outputs = [output.printed() for cell in notebook.cells for output in cell.outputs]
    if not any(outputs):
        raise WhycudaError(f"{name} is a notebook without outputs: run it and save it first")
    return (f"{output}\n".encode() for output in outputs if output)
