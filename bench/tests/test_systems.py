import pytest

from mlcbench.systems import MLCSEQ_BEST, parse_choice


def test_a_system_can_be_kept_to_some_sets() -> None:
    choice = parse_choice("mlcseq-best:one,two")
    assert choice.system == MLCSEQ_BEST
    assert choice.covers("two")
    assert not choice.covers("three")
    assert parse_choice("mlcseq-best").covers("three")
    with pytest.raises(ValueError, match="no system named best"):
        parse_choice("best")
