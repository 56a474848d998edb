from dataclasses import replace

from mlcbench.report import markdown
from mlcbench.results import Figures, RunResult, Scaling, Serving, SetResult
from mlcbench.targets import TARGETS, Verdict

PEER = Figures(
    precision={1: 50, 3: 30, 5: 20},
    train_seconds=12,
    row_seconds=16,
    model_bytes=1000,
    start_bytes=100,
    peak_bytes=2000,
    load_seconds=4,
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


def judged(result: SetResult) -> dict[str, tuple[float | None, Verdict]]:
    return {target.title: target.judge(result) for target in TARGETS}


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
