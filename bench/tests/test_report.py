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


def invented_result() -> SetResult:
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
        "mlcseq-default": replace(
            PEER, precision={1: 56, 3: 40, 5: 25}, row_seconds=4, trust=TRUST
        ),
    }
    return SetResult("docs", train_rows=10, test_rows=5, labels=3, figures=figures)


def section(result: SetResult, title: str) -> list[str]:
    """Return the rows of the section's table."""
    blocks = markdown(RunResult({}, [result])).replace("\N{MULTIPLICATION SIGN}", "x").split("\n\n")
    heading = f"### {title}"
    return blocks[blocks.index(heading) + 1].splitlines()[2:] if heading in blocks else []


def test_each_ratio_faces_the_stronger_row_of_pecos() -> None:
    assert section(invented_result(), "Against PECOS") == [
        "| docs | mlcseq-fast | -0.30 | -0.50 | 8.00x | 6.00x | 0.500x | 1.50x |",
        "| docs | mlcseq-default | +5.00 | +5.00 | 4.00x | 1.00x | 1.00x | 1.00x |",
    ]


def test_pecos_with_pairs_may_be_left_out_but_may_not_fail() -> None:
    result = invented_result()
    del result.figures["pecos-2gram"]
    assert section(result, "Against PECOS")[0].startswith("| docs | mlcseq-fast | +0.70 |")
    result.failures["pecos-2gram"] = "out of memory"
    assert section(result, "Against PECOS") == []
    assert "**pecos-2gram was not measured**: out of memory" in markdown(RunResult({}, [result]))


def test_the_summary_needs_its_three_systems() -> None:
    result = invented_result()
    assert section(result, "Summary") == [
        "| docs | 3 | 56.0 | 50.7 | 50.0 | 4,000,000 | 2,000,000 | 16,000,000 "
        "| 12.0 | 2.00 | 12.0 |"
    ]
    del result.figures["mlcseq-fast"]
    assert section(result, "Summary") == []


def test_serving_figures_may_be_left_out() -> None:
    result = invented_result()
    assert section(result, "Tagging and memory")[0].startswith("| docs | 1.00 | 3.00 | 5.00 |")
    result.figures["mlcseq-fast"] = replace(result.figures["mlcseq-fast"], serving=None)
    assert section(result, "Tagging and memory") == []


def test_the_default_is_measured_beyond_its_ranking() -> None:
    (row,) = section(invented_result(), "Trust")
    assert row.startswith("| docs | mlcseq-default | 69.50 | 80.00 | 0.0400 | 90 | 86.00 | 40.00 |")
