"""The score that bench/fields reports for a hierarchy."""

import pytest

from mlcbench.fields import f1_over_levels, weighted_f1


def test_each_label_weighs_as_many_rows_as_it_truly_has() -> None:
    # "a" has a precision of 1 and a recall of 1/3, and "b" of 1/2 and 1.
    score = weighted_f1(["a", "b", None, "b"], ["a", "a", "a", "b"])
    assert score == pytest.approx(100 * (3 * 1 / 2 + 2 / 3) / 4)


def test_a_wrong_sibling_is_right_on_the_levels_above() -> None:
    parents: dict[str | None, str | None] = {"a": "ab", "b": "ab", "ab": "root", "root": None}
    assert f1_over_levels(["b", "a"], ["a", "b"], parents) == pytest.approx(200 / 3)
