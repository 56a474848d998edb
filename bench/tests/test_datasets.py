import lzma
from pathlib import Path

import pytest

from mlcbench.datasets import DataError, Example, find_data_sets, read_examples
from mlcbench.peer_input import split_words

ROW = b"1\tsome text\t{b,a,b}\n"


def make_set(folder: Path) -> None:
    folder.mkdir()
    (folder / "train.tsv.xz").write_bytes(lzma.compress(ROW))
    (folder / "test.tsv").write_bytes(ROW)


def test_one_set_or_a_folder_of_sets(tmp_path: Path) -> None:
    make_set(tmp_path / "one")
    make_set(tmp_path / "two")
    (tmp_path / "README.md").touch()
    assert [data.name for data in find_data_sets(tmp_path, [])] == ["one", "two"]
    assert [data.name for data in find_data_sets(tmp_path, ["two"])] == ["two"]
    [data] = find_data_sets(tmp_path / "one", [])
    expected = [Example("some text", ("b", "a"))]
    assert read_examples(data.train) == read_examples(data.test) == expected


def test_unknown_set_names_the_known_ones(tmp_path: Path) -> None:
    make_set(tmp_path / "one")
    with pytest.raises(DataError, match=r"no set named other .* has one"):
        find_data_sets(tmp_path, ["other"])


@pytest.mark.parametrize("row", [b"2\ttext\n", b"2\t\\N\t{a}\n", b"2\t\xff\t{a}\n"])
def test_bad_row_is_located(tmp_path: Path, row: bytes) -> None:
    path = tmp_path / "train.tsv"
    path.write_bytes(ROW + row)
    with pytest.raises(DataError, match="line 2"):
        read_examples(path)


def test_peers_get_words_and_single_han_characters() -> None:
    assert split_words("Über-Tool,\nv2 在华Oracle裁员。") == "über tool v2 在 华 oracle 裁 员"
