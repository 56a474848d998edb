"""The label errors that bench/learning plants."""

from mlcbench.learning_parts import plant_errors


def test_each_planted_error_replaces_a_label_with_one_that_the_row_lacks() -> None:
    rows = {str(i): [f"label{i % 3}", f"label{3 + i % 2}"] for i in range(200)}
    planted = plant_errors(rows, 0.05, seed=1)
    assert len(planted) == 10
    assert all(old in rows[key] and new not in rows[key] for key, (old, new) in planted.items())
    assert planted == plant_errors(dict(reversed(rows.items())), 0.05, seed=1)
    assert planted != plant_errors(rows, 0.05, seed=2)
