"""Read the text forms that PostgreSQL gives to COPY rows and to arrays."""

import re

_COPY_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|(.))", re.DOTALL)
_CONTROLS = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b"v": b"\v"}

_ELEMENT = re.compile(
    r'\s*(?:"(?P<quoted>(?:[^"\\]|\\.)*)"|(?P<bare>(?:[^"\\{},]|\\.)+?))\s*(?:,|\Z)',
    re.DOTALL | re.ASCII,
)
_ARRAY_ESCAPE = re.compile(r"\\(.)", re.DOTALL)


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, character = match.groups()
    if octal:
        return bytes([int(octal, 8) & 0xFF])
    if hexadecimal:
        return bytes([int(hexadecimal, 16)])
    return _CONTROLS.get(character, character)


def parse_row(line: bytes) -> list[str | None]:
    """Split a line into its fields, with None for NULL.

    Numeric escapes stand for bytes, so they are resolved before UTF-8 is decoded.
    """
    return [
        None if field == rb"\N" else _COPY_ESCAPE.sub(_unescape, field).decode()
        for field in line.rstrip(b"\r\n").split(b"\t")
    ]


def parse_array(literal: str) -> list[str]:
    """Return the elements of a one-dimensional array, without its NULLs."""
    if not (literal.startswith("{") and literal.endswith("}")):
        raise ValueError(f"not an array: {literal!r}")
    inner = literal[1:-1].strip()
    elements = []
    position = 0
    while position < len(inner):
        match = _ELEMENT.match(inner, position)
        if match is None:
            raise ValueError(f"not a one-dimensional array: {literal!r}")
        position = match.end()
        bare = match["bare"]
        if bare is None or bare.upper() != "NULL":
            elements.append(_ARRAY_ESCAPE.sub(r"\1", bare or match["quoted"]))
    return elements
