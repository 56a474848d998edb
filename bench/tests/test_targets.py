from dataclasses import replace

from mlcbench.report import markdown
from mlcbench.results import (
    Explanations,
    Figures,
    Paths,
    RunResult,
    Scaling,
    Serving,
    SetResult,
    Trust,
)
from mlcbench.targets import TARGETS, Verdict, scale_targets

PEER = Figures(
    precision={1: 50, 3: 30, 5: 20},
    train_seconds=12,
    row_seconds=16,
    model_bytes=1000,
    start_bytes=100,
    peak_bytes=2000,
    load_seconds=4,
)

TRUST = Trust(
    micro_f1=69.5,
    ndcg_at_5=80,
    calibration_error=0.04,
    max_precision=90,
    held_precision=86,
    held_recall=40,
    explanations=Explanations(named_fall=0.5, random_fall=0.125),
    paths=Paths(valid_percent=100, outscoring_children=1, full_under_percent=99),
)


def invented_result(name: str = "debdeps") -> SetResult:
    figures = {
        "mlcseq-fast": Figures(
            precision={1: 50.7, 3: 30, 5: 19.5},
            train_seconds=2,
            row_seconds=2,
            model_bytes=500,
            start_bytes=10,
            peak_bytes=3000,
            load_seconds=0.25,
            scaling=Scaling(two_thread_train_seconds=1, parallel_row_seconds=2, connect_seconds=1),
            serving=Serving(
                copy_seconds=1,
                predict_seconds=3,
                tagging_copy_seconds=5,
                connections_bytes=1000,
                growth_bytes=500_000,
            ),
        ),
        "pecos-1gram": PEER,
        "pecos-2gram": replace(PEER, precision={1: 51, 3: 30, 5: 19}, train_seconds=24),
        "omikuji": PEER,
        "napkinxc": PEER,
        "fasttext": replace(PEER, row_seconds=3),
    }
    return SetResult(name, train_rows=10, test_rows=5, labels=3, figures=figures)


def judged(
    result: SetResult, system: str = "mlcseq-fast"
) -> dict[str, tuple[float | None, Verdict]]:
    return {target.title: target.judge(result) for target in TARGETS[system]}


def test_each_target_faces_the_strongest_rival() -> None:
    assert judged(invented_result()) == {
        "P@1 minus PECOS's": (-0.3, "met"),
        "P@5 minus PECOS's": (-0.5, "missed"),
        "prediction speed against PECOS": (8, "missed"),
        "prediction speed against the fastest other peer": (1.5, "met"),
        "training speed against PECOS": (6, "met"),
        "model size, of PECOS's": (50, "met"),
        "peak training memory, of PECOS's": (150, "missed"),
        "training speed, two threads against one": (2, "met"),
        "prediction speed, parallel plan against serial": (1, "missed"),
        "first prediction, of PECOS's load time": (6.25, "no target"),
        "COPY through a trigger, against COPY and prediction apart": (1.25, "no target"),
        "memory of twenty connections, against the model's size": (2, "no target"),
        "a backend's growth over a million predictions": (0.5, "met"),
    }


def test_a_target_for_one_set_is_judged_there() -> None:
    verdicts = judged(invented_result("tib-sid"))
    assert verdicts["first prediction, of PECOS's load time"] == (6.25, "missed")
    assert verdicts["memory of twenty connections, against the model's size"] == (2, "missed")


def test_skipped_serving_figures_meet_no_target() -> None:
    result = invented_result()
    assert "### Tagging and memory" in markdown(RunResult({}, [result]))
    result.figures["mlcseq-fast"] = replace(result.figures["mlcseq-fast"], serving=None)
    assert judged(result)["a backend's growth over a million predictions"] == (None, "not measured")
    assert "### Tagging and memory" not in markdown(RunResult({}, [result]))


def test_a_failed_peer_is_reported_and_concedes_nothing() -> None:
    result = invented_result()
    del result.figures["fasttext"]
    result.failures["fasttext"] = "installing failed: no compiler"
    verdicts = judged(result)
    assert verdicts["prediction speed against the fastest other peer"] == (None, "not measured")
    report = markdown(RunResult({}, [result]))
    assert "**fasttext was not measured**: installing failed: no compiler" in report


def test_pecos_with_pairs_may_be_left_out_but_may_not_fail() -> None:
    result = invented_result()
    assert "pecos-1gram alone" not in markdown(RunResult({}, [result]))
    del result.figures["pecos-2gram"]
    assert judged(result)["P@1 minus PECOS's"] == (0.7, "met")
    assert "pecos-1gram alone on debdeps" in markdown(RunResult({}, [result]))
    result.failures["pecos-2gram"] = "out of memory"
    assert judged(result)["P@1 minus PECOS's"] == (None, "not measured")


def with_default(name: str, trust: Trust) -> SetResult:
    result = invented_result(name)
    result.figures["mlcseq-default"] = replace(
        PEER, precision={1: 96, 3: 80, 5: 72}, row_seconds=4, trust=trust
    )
    return result


def test_the_default_faces_its_sets_own_bounds() -> None:
    result = with_default("debtags", TRUST)
    assert judged(result, "mlcseq-default") == {
        "P@1": (96, "met"),
        "P@5": (72, "missed"),
        "micro-F1": (69.5, "met"),
        "prediction speed against PECOS": (4, "met"),
        "training speed against PECOS": (1, "missed"),
        "calibration error": (0.04, "missed"),
        "precision with min_precision 0.9": (86, "missed"),
        "valid paths": (100, "met"),
        "children that outscore a parent": (1, "missed"),
        "full answers with under": (99, "missed"),
        "fall without random words, of that without the named ones": (25, "met"),
    }
    report = markdown(RunResult({}, [result]))
    assert "### Trust" in report
    assert "72.00 **missed** (72.4)" in report


def test_what_does_not_apply_gets_no_verdict() -> None:
    trust = replace(TRUST, max_precision=89, held_precision=None, paths=None)
    verdicts = judged(with_default("ohsumed", trust), "mlcseq-default")
    assert verdicts["P@5"] == (72, "no target")
    assert verdicts["precision with min_precision 0.9"] == (None, "no target")
    assert verdicts["valid paths"] == (None, "no target")


def scale_results() -> list[SetResult]:
    tenth, largest = invented_result("zipf-100k"), invented_result("zipf-1m")
    fast = tenth.figures["mlcseq-fast"]
    tenth.figures["mlcseq-fast"] = replace(fast, peak_bytes=1_200_000_000)
    largest.figures = {
        "mlcseq-fast": replace(fast, train_seconds=32, row_seconds=6, peak_bytes=12_000_000_000),
        "pecos-1gram": replace(PEER, train_seconds=672, row_seconds=54),
    }
    return [tenth, largest]


def judged_at_scale(results: list[SetResult]) -> list[tuple[float | None, Verdict]]:
    return [target.judge(results[-1]) for target in scale_targets(results)]


def test_the_largest_set_faces_the_tenth_and_the_published_ratios() -> None:
    assert judged_at_scale(scale_results()) == [
        (12_000, "missed"),
        (21, "met"),
        (9, "missed"),
        (16, "missed"),
        (10, "met"),
        (3, "met"),
    ]
    assert "at least 12.4" in markdown(RunResult({}, scale_results()))
    assert "### Scale targets" not in markdown(RunResult({}, scale_results()[:1]))


def test_debdeps_in_the_same_run_sets_the_bounds() -> None:
    results = [invented_result("debdeps"), *scale_results()]
    assert [target.bound for target in scale_targets(results)[1:3]] == [6, 8]
    assert judged_at_scale(results)[2] == (9, "met")


def test_growth_needs_the_tenth() -> None:
    assert judged_at_scale(scale_results()[1:])[3:] == [(None, "not measured")] * 3
