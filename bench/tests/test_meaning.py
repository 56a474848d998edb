from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from mlcbench.datasets import DataError, Example, find_data_sets, read_examples
from mlcbench.meaning import encoding_seconds, in_language, parse_runs
from mlcbench.meaning_figures import Answers, Run, accuracy, ratios
from mlcbench.meaning_peers import PeerProgram, peer_programs


def right_in(count: int) -> Answers:
    """Answers to ten rows whose label is a."""
    return Answers(3, ["a"] * count + ["b"] * (10 - count), [0.5] * 10, [[]] * 10)


def test_rows_out_of_scope_count_only_for_auroc() -> None:
    answers = Answers(1, ["a", "a", None, "a", "b"], [0.95, 0.91, 0, 0.91, 0.2], [[]] * 5)
    found = accuracy(answers, [["a"], ["b"], ["a"], [], []])
    assert found.precision_at_1 == pytest.approx(100 / 3)
    assert found.calibration_error == pytest.approx(0.86 / 3)
    assert found.auroc == pytest.approx(3.5 / 6)
    assert found.micro_f1 is None


def test_micro_f1_counts_tags_on_rows_with_no_label() -> None:
    answers = Answers(1, ["a", "a"], [1, 0], [["a", "c"], ["a"]])
    assert accuracy(answers, [["a", "b"], []]).micro_f1 == pytest.approx(40)
    assert accuracy(replace(answers, tags=[[], []]), [["a", "b"], []]).micro_f1 == 0


def test_ratios_need_both_sides_from_the_same_labelled_rows() -> None:
    answers = {
        Run("plain", "5"): right_in(4),
        Run("balanced", "5"): replace(right_in(8), encoding_seconds=2),
        Run("taught", "5+"): right_in(7),
        Run("fast", "5+"): right_in(7),
        Run("fast", "10"): right_in(7),
        Run("logistic", "5"): right_in(7),
    }
    row_seconds = dict(zip(answers, [1, 10, 1, 2, 3, 40], strict=True))
    assert [(str(run), *rest) for run, *rest in ratios(answers, row_seconds, [["a"]] * 10)] == [
        ("balanced:5", "time a row, to that of logistic:5", 0.25),
        ("balanced:5", "training, to its encoder pass", 1.5),
        ("taught:5+", "gap closed from plain:5 to balanced:5", 0.75),
        ("fast:5+", "time a row, to that of plain:5", 2),
    ]


def test_a_teacher_runs_once_and_before_its_student() -> None:
    runs = parse_runs(["taught:5+", "balanced:5", "setfit:10"])
    assert list(map(str, runs)) == ["plain:5", "balanced:5", "taught:5+", "setfit:10"]


@pytest.mark.parametrize("word", ["quick:5", "fast", "fast:7", "logistic:5+", "setfit:names"])
def test_a_bad_run_is_named(word: str) -> None:
    with pytest.raises(ValueError, match=word.rstrip("+")):
        parse_runs([word])


def test_the_encoder_pass_ends_when_another_phase_is_reported() -> None:
    phases = ["reading", "encoding the rows, 1%", "encoding the rows, 2%", "fitting", "saving"]
    assert encoding_seconds(list(zip([0, 1, 3, 7, 15], phases, strict=True))) == 6


def test_a_language_keeps_its_own_rows(tmp_path: Path) -> None:
    (tmp_path / "train.tsv").write_text("1\tone\t{a}\n2\teins\t{a}\n")
    (tmp_path / "test.tsv").write_text("3\tzwei\t{b}\n4\ttwo\t{b}\n")
    (files,) = find_data_sets(tmp_path, [])
    (folder := tmp_path / "copy").mkdir()
    with pytest.raises(DataError, match="no columns"):
        in_language(files, "deu", folder)
    (tmp_path / "columns.tsv").write_text("1\teng\n2\tdeu\n3\tdeu\n4\teng\n")
    german = in_language(files, "deu", folder)
    assert read_examples(german.train) == [Example("eins", ("a",))]
    assert read_examples(german.test) == [Example("zwei", ("b",))]


class CountingPeer:
    calls = 0

    def call(self, function: str, **arguments: Any) -> dict[str, Any]:
        self.calls += 1
        return {"seconds": self.calls, "labels": ["a"], "scores": [1], "tags": [["a"]]}


def test_answers_are_kept_until_rows_weights_or_settings_change(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    peer = CountingPeer()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(PeerProgram, "_running", lambda _: nullcontext(peer))
    rows = [Example("one", ("a",))]
    (tmp_path / "model.safetensors").write_bytes(b"first")
    program = peer_programs(tmp_path)["setfit"]
    first = program.answers(rows, rows)
    assert not first.kept
    assert program.answers(rows, rows) == replace(first, kept=True)

    assert program.answers([Example("one", ("b",))], rows).seconds == 2
    assert replace(program, settings={"max_steps": 1}).answers(rows, rows).seconds == 3
    (tmp_path / "model.safetensors").write_bytes(b"second")
    assert peer_programs(tmp_path)["setfit"].answers(rows, rows).seconds == 4
