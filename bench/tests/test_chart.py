import dataclasses
import json
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mlcbench.chart import _SERIES, read_sets, svg
from mlcbench.results import Figures, RunResult, SetResult
from mlcbench.systems import SYSTEMS

PECOS = Figures({1: 50}, 12, 1e-5, model_bytes=1, start_bytes=1, peak_bytes=1, load_seconds=1)


def invented_result(name: str = "a<b") -> SetResult:
    figures = {
        "mlcseq-fast": replace(PECOS, precision={1: 53.5}, train_seconds=5, row_seconds=1e-6),
        "pecos-1gram": PECOS,
        "pecos-2gram": replace(PECOS, precision={1: 51}, train_seconds=24, row_seconds=2e-5),
        "fasttext": replace(PECOS, precision={1: 40}),
    }
    return SetResult(name, train_rows=10, test_rows=5, labels=3000, figures=figures)


def test_marks_stand_at_their_figures() -> None:
    (panel,) = ElementTree.fromstring(svg([invented_result()]) or "").findall("{*}g")
    texts = {text.text: text.attrib for text in panel.findall("{*}text")}
    marks = {
        title.text: [float(number) for number in re.findall(r"[\d.]+", path.attrib["transform"])]
        for path in panel.findall("{*}path")
        for title in path
    }
    assert "a<b, 3,000 labels" in texts
    assert set(marks) == {"mlcseq, fast", "PECOS", "PECOS, pairs", "fastText"}
    assert marks["mlcseq, fast"][0] == float(texts["1"]["x"])
    assert marks["PECOS"][0] == float(texts["10"]["x"])
    assert marks["PECOS"][1] == pytest.approx(float(texts["50"]["y"]), abs=5)
    assert marks["mlcseq, fast"][1] < marks["PECOS"][1] < marks["fastText"][1]


def test_a_set_with_one_system_is_left_out() -> None:
    alone = replace(invented_result("alone"), figures={"pecos-1gram": PECOS})
    assert svg([alone]) is None
    assert svg([alone, invented_result()]) == svg([invented_result()])


def test_equal_figures_can_be_drawn() -> None:
    assert svg([replace(invented_result(), figures={"pecos-1gram": PECOS, "omikuji": PECOS})])


def test_the_series_are_the_benchmarks_systems() -> None:
    assert set(_SERIES) < {system.name for system in SYSTEMS}


def test_a_set_in_two_runs_is_drawn_from_the_first() -> None:
    later = invented_result()
    del later.figures["fasttext"]
    assert svg([invented_result(), later]) == svg([invented_result()]) != svg([later])


def test_a_saved_run_gives_the_same_chart(tmp_path: Path) -> None:
    path = tmp_path / "bench.json"
    path.write_text(json.dumps(dataclasses.asdict(RunResult({}, [invented_result()]))))
    assert svg(list(read_sets(path))) == svg([invented_result()]) is not None
