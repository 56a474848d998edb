from mlcbench.hierarchy import Hierarchy

FOOD = Hierarchy(
    [("food", None), ("bread", "food"), ("cake", "food"), ("bun", "bread"), ("bun", "cake")]
)


def test_a_subtree_holds_a_shared_child_once() -> None:
    assert FOOD.inner_labels == ["bread", "cake", "food"]
    assert FOOD.subtree("food") == {"food", "bread", "cake", "bun"}
    assert FOOD.subtree("bun") == {"bun"}


def test_a_path_starts_at_a_root_and_skips_no_level() -> None:
    assert FOOD.is_path(["food", "cake", "bun"])
    assert FOOD.is_path(["unlisted"])
    assert not any(map(FOOD.is_path, [[], ["bread", "bun"], ["food", "bun"]]))


def test_a_child_must_stay_below_every_parent() -> None:
    scores = {"food": 0.9, "bread": 0.9, "cake": 0.5, "bun": 0.4}
    assert FOOD.outscoring_children(scores) == 0
    assert FOOD.outscoring_children({**scores, "bun": 0.6}) == 1
    assert FOOD.outscoring_children({"bread": 0.1}) == 1
