import pytest

from mlcbench.metrics import macro_f1, precision_at, precisions, tag_precision_and_recall


def test_precision_counts_hits_in_the_first_places() -> None:
    rankings = [["a", "x", "b", "y", "c"], ["x", "a", "y", "z", "w"]]
    assert precisions(rankings, [{"a", "b", "c"}, {"a"}]) == {1: 50, 3: 50, 5: 40}


def test_short_or_repetitive_rankings_gain_nothing() -> None:
    assert precision_at(5, [["a"]], [{"a"}]) == 20
    assert precision_at(5, [["a"] * 5], [{"a"}]) == 20
    assert precision_at(1, [[]], [{"a"}]) == 0


def test_a_missing_row_is_an_error() -> None:
    with pytest.raises(ValueError, match="zip"):
        precision_at(1, [["a"]], [{"a"}, {"b"}])


def test_tags_are_pooled_over_rows() -> None:
    truth = [{"a", "b", "c"}, {"a"}]
    assert tag_precision_and_recall([["a", "x"], []], truth) == (50, 25)
    assert tag_precision_and_recall([[], []], truth) == (None, 0)


def test_macro_f1_counts_each_label_that_occurs_once() -> None:
    assert macro_f1([["a", "x"], []], [{"a", "b"}, {"a"}]) == pytest.approx(200 / 3 / 3)
