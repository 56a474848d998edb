from mlcbench.against import differences


def test_equal_predictions_have_no_differences() -> None:
    assert differences([{"a": 0.5, "b": 0.25}, {}], [{"a": 0.5, "b": 0.25}, {}]) == (0, 0)


def test_a_changed_score_label_or_order_is_found() -> None:
    before = [{"a": 0.5, "b": 0.5}]
    assert differences(before, [{"a": 0.75, "b": 0.5}]) == (0, 0.25)
    assert differences(before, [{"a": 0.5, "c": 0.5}]) == (1, 0)
    assert differences(before, [{"b": 0.5, "a": 0.5}]) == (1, 0)
