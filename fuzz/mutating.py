"""Changes that coverage is slow to find: lengths at their limits, repeats, and other encodings."""

from random import Random

from fuzz.oracles import HOSTILE

NUMBERS = (0, 1, 0x7F, 0xFF, 0xFFFF, 0x7FFFFFFF, 0xFFFFFFFF, 2**63 - 1, 2**64 - 1)
PIECES = (
    *(bytes([byte]) for byte in b"\0\xff\r\n\t\x0c\x1b \\/\"'`$%#=:;,.-~*()[]{}<>"),
    *(b"\r\n", b"\xef\xbb\xbf", b"\xed\xa0\x80", rb"\ud800", rb"\u0000", b"..", b"9" * 5000),
    *(b"null", b"[]", b"{}", b'""', b"-1", b"1e999", b"nan", "²٣İ\u202e\x85".encode()),
    *(b"[" * 2000, b'{"a":' * 2000, HOSTILE.encode()),
)


def mutated(data: bytes, chance: Random) -> bytes:
    for _ in range(chance.choice((1, 1, 2, 5))):
        data = chance.choice(_CHANGES)(data, chance.randrange(len(data) + 1), chance)
    return data


def _overwrite(data: bytes, at: int, chance: Random) -> bytes:
    number = chance.choice(NUMBERS)
    field = number.to_bytes(max((number.bit_length() + 7) // 8, 1), "little")
    at -= at % len(field)
    return data[:at] + field + data[at + len(field) :]


def _insert(data: bytes, at: int, chance: Random) -> bytes:
    return data[:at] + chance.choice(PIECES) + data[at + chance.choice((0, 0, 1, 4)) :]


def _remove(data: bytes, at: int, chance: Random) -> bytes:
    return data[:at] + data[at + chance.choice((1, 3, 10, 40, len(data))) :]


def _repeat(data: bytes, at: int, chance: Random) -> bytes:
    return data[:at] + data[at : at + chance.randint(1, 12)] * chance.choice((2, 300)) + data[at:]


def _repeat_line(data: bytes, at: int, chance: Random) -> bytes:
    start = data.rfind(b"\n", 0, at) + 1
    line = data[start : start + 200].partition(b"\n")[0] + b"\n"
    return data[:start] + line * chance.choice((1, 60)) + data[start:]


def _save_otherwise(data: bytes, at: int, chance: Random) -> bytes:
    text = data.decode("latin-1").replace("\n", chance.choice(("\n", "\r\n", "\r")))
    return text.encode(chance.choice(("utf-8-sig", "utf-16", "utf-16-be", "latin-1")))


_CHANGES = (*[_overwrite, _insert] * 4, _remove, _remove, _repeat, _repeat_line, _save_otherwise)
