"""Prepare a data set for the peers, which split on spaces only and number their labels.

None of this is timed. mlcseq does the same work inside its timed statements.
"""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from mlcbench.datasets import Example

TRAIN_TEXTS = "train.txt"
TRAIN_LABELS = "train.labels"
TEST_TEXTS = "test.txt"

# Kana and Han are written without spaces, so each character stands for a word.
_UNSPACED = r"\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")


def split_words(text: str) -> str:
    """Return the text's lower-cased words, with one space between them."""
    return " ".join(WORD.findall(text.lower()))


def _write_lines(path: Path, lines: Iterable[str]) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def label_names(train: Sequence[Example]) -> list[str]:
    """Return the training labels, each at the position that is its number."""
    return sorted({label for example in train for label in example.labels})


def write_peer_input(folder: Path, train: Sequence[Example], test: Sequence[Example]) -> None:
    """Write the words and the label numbers, a row to a line."""
    numbers = {label: number for number, label in enumerate(label_names(train))}
    _write_lines(folder / TRAIN_TEXTS, (split_words(example.body) for example in train))
    _write_lines(folder / TEST_TEXTS, (split_words(example.body) for example in test))
    _write_lines(
        folder / TRAIN_LABELS,
        (" ".join(str(numbers[label]) for label in example.labels) for example in train),
    )


def read_texts(path: Path) -> list[str]:
    """Return the rows of a file of words."""
    with path.open(encoding="utf-8") as file:
        return [line.rstrip("\n") for line in file]


def read_labels(path: Path) -> list[list[int]]:
    """Return the rows of a file of label numbers, ascending, or napkinXC can crash."""
    return [sorted(map(int, line.split())) for line in read_texts(path)]
