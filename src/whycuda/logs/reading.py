"""Turns a file as people have it into chunks of text in an encoding that extends ASCII."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain
from typing import IO

from whycuda.model.base import WhycudaError

_HEAD, _CHUNK = 1 << 12, 1 << 18
_LARGEST_NOTEBOOK = 48 << 20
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
        from whycuda.logs.unpacking import Unpacker

        unpacker = Unpacker(name)
        while _PACKED.match(head):
            head, chunks = _peek(unpacker.unpacked(head, chunks))
    if encoding := _wide_encoding(head):
        head, chunks = _peek(map(str.encode, codecs.iterdecode(chunks, encoding, "replace")))
    if _NOT_TEXT.match(head) or len(_CONTROL.findall(head)) > 2 + len(head) // 25:
        raise WhycudaError(f"{name} is binary data, not a log: give the text of the error")
    return _notebook_outputs(chunks, name) if _NOTEBOOK.match(head) else chunks


def _encoded(chunk: bytes | str) -> bytes:
    return chunk.encode(errors="replace") if isinstance(chunk, str) else chunk


def _peek(chunks: Iterator[bytes], size: int = _HEAD) -> tuple[bytes, Iterator[bytes]]:
    start = bytearray()
    for chunk in chunks:
        start += chunk
        if len(start) >= size:
            break
    return bytes(start[:_HEAD]), chain([bytes(start)], chunks)


def _wide_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) // 4 and min(even, odd) <= len(head) // 50:
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _notebook_outputs(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """One that is too large, or no notebook after all, is read as plain text."""
    from whycuda.logs.notebooks import outputs_of

    _, chunks = _peek(chunks, _LARGEST_NOTEBOOK)
    whole = next(chunks)
    if (outputs := outputs_of(whole)) is None:
        return chain([whole], chunks)
    if not outputs:
        raise WhycudaError(f"{name} is a notebook without outputs: run it and save it first")
    return (f"{output}\n".encode() for output in outputs)
