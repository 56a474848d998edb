import pytest

from mlcbench.copy_format import parse_array, parse_row


@pytest.mark.parametrize(
    ("line", "fields"),
    [
        (b"1\ttwo\\nlines\t\r\n", ["1", "two\nlines", ""]),
        (b"\\N\t\\\\N\n", [None, "\\N"]),
        (b"C:\\\\new\\ttab", ["C:\\new\ttab"]),
        (b"caf\\303\\251\tcaf\\xc3\\xa9", ["café", "café"]),
    ],
)
def test_row(line: bytes, fields: list[str | None]) -> None:
    assert parse_row(line) == fields


@pytest.mark.parametrize(
    ("literal", "elements"),
    [
        ("{}", []),
        ("{a, two words ,c++}", ["a", "two words", "c++"]),
        (r'{"a,b","say \"hi\"","\\",""," {x} "}', ["a,b", 'say "hi"', "\\", "", " {x} "]),
        ('{NULL,null,"NULL"}', ["NULL"]),
    ],
)
def test_array(literal: str, elements: list[str]) -> None:
    assert parse_array(literal) == elements


@pytest.mark.parametrize("literal", ["", "a,b", '{"open}', "{{a},{b}}", "{a,,b}"])
def test_malformed_array_is_refused(literal: str) -> None:
    with pytest.raises(ValueError, match="array"):
        parse_array(literal)
