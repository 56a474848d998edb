"""Find the data sets in a folder and read their rows."""

import lzma
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlcbench.copy_format import parse_array, parse_row


class DataError(Exception):
    """The data folder or one of its files is not in the expected form."""


@dataclass(frozen=True)
class Example:
    """A text and its distinct labels."""

    body: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class DataSet:
    """A set's files, in COPY text format. The rows are id, body and labels."""

    name: str
    train: Path
    test: Path
    valid: Path | None
    hierarchy: Path | None
    """Rows of label and parent."""
    label_names: Path | None
    """Rows of label and name."""


def find_file(folder: Path, stem: str) -> Path | None:
    """Return the plain or compressed file of that name, if there is one."""
    candidates = (folder / f"{stem}.tsv", folder / f"{stem}.tsv.xz")
    return next((path for path in candidates if path.is_file()), None)


def _as_data_set(folder: Path) -> DataSet | None:
    train, test = find_file(folder, "train"), find_file(folder, "test")
    hierarchy, names = find_file(folder, "hierarchy"), find_file(folder, "label_names")
    if not train or not test:
        return None
    valid = find_file(folder, "valid")
    return DataSet(folder.resolve().name, train, test, valid, hierarchy, names)


def find_data_sets(folder: Path, names: Sequence[str]) -> list[DataSet]:
    """Return the named sets, or all of them, from one set's folder or a folder of sets."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder")
    candidates = [folder] if _as_data_set(folder) else sorted(folder.iterdir())
    found = {data.name: data for data in map(_as_data_set, candidates) if data}
    if not found:
        raise DataError(f"no train.tsv[.xz] and test.tsv[.xz] in {folder} or its sub-folders")
    for name in names:
        if name not in found:
            raise DataError(f"no set named {name} in {folder}, which has {', '.join(found)}")
    return [found[name] for name in names or found]


def read_lines(path: Path) -> Iterator[bytes]:
    """Yield the lines of a plain or xz-compressed file."""
    with lzma.open(path) if path.suffix == ".xz" else path.open("rb") as file:
        yield from file


def _parse_example(line: bytes) -> Example:
    fields = parse_row(line)
    if len(fields) != 3:
        raise ValueError(f"expected id, body and labels, found {len(fields)} fields")
    _, body, labels = fields
    # Systems would skip such a row in different ways, and so be scored on different rows.
    if body is None or labels is None:
        raise ValueError("body and labels must not be NULL")
    return Example(body, tuple(dict.fromkeys(parse_array(labels))))


def read_examples(path: Path) -> list[Example]:
    """Return a file's rows in order."""
    examples: list[Example] = []
    try:
        for line in read_lines(path):
            examples.append(_parse_example(line))
    except (ValueError, EOFError, lzma.LZMAError) as error:
        raise DataError(f"{path}, line {len(examples) + 1}: {error}") from error
    if not examples:
        raise DataError(f"{path} has no rows")
    return examples
