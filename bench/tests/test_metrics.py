import pytest

from mlcbench.metrics import precision_at, precisions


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
