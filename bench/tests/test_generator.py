import math
from collections import Counter
from pathlib import Path

import pytest

from mlcbench import generated_sets
from mlcbench.datasets import DataError, Example, read_examples
from mlcbench.generated_sets import select_sets
from mlcbench.generator import Size, generate

SIZE = Size(rows=3000, labels=1500, test_rows=200)
TINY = Size(rows=20, labels=60, test_rows=5)


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("generated")
    generate(folder, SIZE)
    return folder


@pytest.fixture(scope="module")
def train(folder: Path) -> list[Example]:
    return read_examples(folder / "train.tsv")


def zipf_exponent(counts: Counter[str], first_rank: int, last_rank: int) -> float:
    ranked = sorted(counts.values(), reverse=True)
    return math.log(ranked[first_rank - 1] / ranked[last_rank - 1], last_rank / first_rank)


def vocabulary(rows: list[Example]) -> set[str]:
    return {word for row in rows for word in row.body.split()}


def test_the_seed_decides_the_rows(tmp_path: Path) -> None:
    def rows(seed: int) -> bytes:
        generate(tmp_path, TINY, seed)
        return (tmp_path / "train.tsv").read_bytes() + (tmp_path / "test.tsv").read_bytes()

    assert rows(1) == rows(1) != rows(2)


def test_every_label_occurs(train: list[Example]) -> None:
    assert len(train) == SIZE.rows
    assert len({label for row in train for label in row.labels}) == SIZE.labels
    assert 3 < sum(len(row.labels) for row in train) / SIZE.rows < 6


def test_words_and_labels_follow_zipfs_law(train: list[Example]) -> None:
    words = Counter(word for row in train for word in row.body.split())
    labels = Counter(label for row in train for label in row.labels)
    assert 0.7 < zipf_exponent(words, 5, 2000) < 1.1
    assert 0.7 < zipf_exponent(labels, 20, 1000) < 1.1


def test_the_vocabulary_grows_more_slowly_than_the_text(train: list[Example]) -> None:
    assert 3 < len(vocabulary(train)) / len(vocabulary(train[: SIZE.rows // 10])) < 7


def test_words_tell_of_labels_but_do_not_settle_them(folder: Path, train: list[Example]) -> None:
    rows_with: dict[str, list[Example]] = {}
    for row in train:
        for word in dict.fromkeys(row.body.split()):
            rows_with.setdefault(word, []).append(row)

    def guess(body: str) -> str:
        votes: dict[str, float] = {}
        for word in dict.fromkeys(body.split()):
            rows = rows_with.get(word, [])
            for label in (label for row in rows[:50] for label in row.labels):
                votes[label] = votes.get(label, 0) + 1 / (len(rows) + 5)
        return max(votes, key=votes.__getitem__)

    test = read_examples(folder / "test.tsv")
    hits = sum(guess(row.body) in row.labels for row in test)
    commonest = Counter(label for row in test for label in row.labels).most_common(1)[0][1]
    assert 2 * commonest < hits < 0.9 * SIZE.test_rows


def test_a_named_set_is_generated_once(
    folder: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setitem(generated_sets.SIZES, "tiny", TINY)
    [data] = select_sets(None, ["tiny"])
    assert data.train.is_relative_to(tmp_path)
    assert len(read_examples(data.train)) == TINY.rows
    written = data.train.stat().st_mtime_ns
    assert [each.name for each in select_sets(folder, ["tiny", folder.name])] == [
        "tiny",
        folder.name,
    ]
    assert data.train.stat().st_mtime_ns == written
    assert [each.name for each in select_sets(folder, [])] == [folder.name]


@pytest.mark.parametrize("names", [[], ["debdeps"]])
def test_other_sets_need_a_folder(names: list[str]) -> None:
    with pytest.raises(DataError, match=r"data folder.*zipf-1m"):
        select_sets(None, names)
