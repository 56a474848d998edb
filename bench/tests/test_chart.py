import dataclasses
import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from mlcbench.chart import read_sets, svg
from mlcbench.results import Figures, RunResult, SetResult

PECOS = Figures({1: 50}, 12, 16, model_bytes=1, start_bytes=1, peak_bytes=1, load_seconds=1)
TIMES = "\N{MULTIPLICATION SIGN}"


def invented_result(name: str = "a<b") -> SetResult:
    figures = {
        "mlcseq-fast": replace(PECOS, precision={1: 53.5}, train_seconds=5, row_seconds=1),
        "pecos-1gram": PECOS,
        "pecos-2gram": replace(PECOS, precision={1: 51}, train_seconds=24, row_seconds=32),
        "fasttext": replace(PECOS, precision={1: 30}),
    }
    return SetResult(name, train_rows=10, test_rows=5, labels=3000, figures=figures)


def places_of_texts(results: list[SetResult]) -> dict[str | None, float]:
    texts = ElementTree.fromstring(svg(results) or "").findall("{*}text")
    return {text.text: float(text.attrib["x"]) for text in reversed(texts)}


def test_figures_are_against_the_better_pecos() -> None:
    places = places_of_texts([invented_result()])
    assert {"a<b", "3,000 labels", f"16{TIMES}", f"2.4{TIMES}", "+2.5", "fastText"} <= set(places)
    assert "Omikuji" not in places
    assert places["PECOS"] < places[f"10{TIMES}"] < places[f"16{TIMES}"] < places["Training speed"]


def test_a_set_without_pecos_is_left_out() -> None:
    result = invented_result("alone")
    del result.figures["pecos-1gram"], result.figures["pecos-2gram"]
    assert svg([result]) is None
    assert "alone" not in places_of_texts([result, invented_result()])


def test_a_set_in_two_runs_is_drawn_from_the_first() -> None:
    later = invented_result()
    del later.figures["fasttext"]
    assert svg([invented_result(), later]) == svg([invented_result()]) != svg([later])


def test_a_saved_run_gives_the_same_chart(tmp_path: Path) -> None:
    path = tmp_path / "bench.json"
    path.write_text(json.dumps(dataclasses.asdict(RunResult({}, [invented_result()]))))
    assert svg(list(read_sets(path))) == svg([invented_result()]) is not None
