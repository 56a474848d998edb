"""Lay out a run's results as Markdown."""

import math
from collections.abc import Callable, Iterable, Sequence

from mlcbench.metrics import CUT_OFFS, WANTED_PRECISION
from mlcbench.results import MEGABYTE, Figures, Race, Ratio, RunResult, SetResult, Trust
from mlcbench.systems import MLCSEQ_BEST, MLCSEQ_DEFAULT, MLCSEQ_FAST, PECOS, SYSTEMS

_TIMES = "\N{MULTIPLICATION SIGN}"


def _number(value: float) -> str:
    """Give three significant digits, or the whole part where that has more."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
    """Return Markdown, with the columns after the first text_columns set to the right."""
    rule = ["---" if column < text_columns else "--:" for column in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def _figure_cells(figures: Figures) -> list[str]:
    return [
        *(f"{figures.precision[k]:.2f}" for k in CUT_OFFS),
        _number(figures.train_seconds),
        _number(figures.row_seconds * 1e6),
        _number(figures.model_bytes / MEGABYTE),
        f"{figures.peak_bytes / MEGABYTE:,.0f} ({figures.start_bytes / MEGABYTE:,.0f})",
        _number(figures.load_seconds * 1e3),
    ]


def _races_table(races: Sequence[Race]) -> str:
    rows = []
    for race in races:
        title = f"{race.title}; {race.rows:,} rows"
        for name, seconds in race.seconds.items():
            facts = ", ".join(f"{fact} {value:.4g}" for fact, value in race.facts[name].items())
            speeds = (race.rows / min(seconds), 1e3 * min(seconds) / race.rows)
            rows.append([title, name, facts, *map(_number, speeds)])
            title = ""
    return table(["work", "system", "check", "rows a second", "ms a row"], rows, text_columns=3)


def _set_section(result: SetResult) -> list[str]:
    header = ["system", *(f"P@{k}" for k in CUT_OFFS)]
    header += ["train s", "µs a row", "model MB", "peak MB (at start)", "load ms"]
    rows = []
    for name in (system.name for system in SYSTEMS):
        if name in result.figures:
            rows.append([name, *_figure_cells(result.figures[name])])
        elif name in result.failures:
            rows.append([name, *["-"] * (len(header) - 1)])
    slow = MLCSEQ_BEST.name
    return [
        f"### {result.name}",
        f"{result.train_rows:,} training rows, {result.test_rows:,} test rows, "
        f"{result.labels:,} labels.",
        *([table(header, rows)] if rows else []),
        *([_races_table(result.races)] if result.races else []),
        *([f"{slow} trained on every core, and was timed once."] if slow in result.figures else []),
        *(f"**{name} was not measured**: {reason}" for name, reason in result.failures.items()),
    ]


def _scaling_section(results: Sequence[SetResult]) -> list[str]:
    header = ["set", "train s, 1 thread", "train s, 2 threads", "µs a row, serial"]
    header += ["µs a row, parallel", "connect ms", "first prediction ms"]
    rows = []
    for result in results:
        figures = result.figures.get(MLCSEQ_FAST.name)
        if figures and figures.scaling:
            values = (
                figures.train_seconds,
                figures.scaling.two_thread_train_seconds,
                figures.row_seconds * 1e6,
                figures.scaling.parallel_row_seconds * 1e6,
                figures.scaling.connect_seconds * 1e3,
                figures.load_seconds * 1e3,
            )
            rows.append([result.name, *map(_number, values)])
    return ["### Two cores and new connections", table(header, rows)] if rows else []


def _serving_section(results: Sequence[SetResult]) -> list[str]:
    header = ["set", "COPY s", "predict s", "COPY with trigger s", "model MB"]
    header += ["20 connections MB", "growth MB"]
    rows = []
    for result in results:
        figures = result.figures.get(MLCSEQ_FAST.name)
        if figures and figures.serving:
            values = (
                figures.serving.copy_seconds,
                figures.serving.predict_seconds,
                figures.serving.tagging_copy_seconds,
                figures.model_bytes / MEGABYTE,
                figures.serving.connections_bytes / MEGABYTE,
                figures.serving.growth_bytes / MEGABYTE,
            )
            rows.append([result.name, *map(_number, values)])
    return ["### Tagging and memory", table(header, rows)] if rows else []


def _percent(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _trust_cells(trust: Trust) -> list[str]:
    paths = trust.paths
    return [
        _percent(trust.micro_f1),
        _percent(trust.ndcg_at_5),
        f"{trust.calibration_error:.4f}",
        "-" if trust.max_precision is None else f"{trust.max_precision:.0f}",
        _percent(trust.held_precision),
        _percent(trust.held_recall),
        f"{paths.valid_percent:.4g}%" if paths else "-",
        str(paths.outscoring_children) if paths else "-",
        f"{paths.full_under_percent:.4g}%" if paths else "-",
        f"{trust.explanations.named_fall:.3f}",
        f"{trust.explanations.random_fall:.3f}",
    ]


def _trust_section(results: Sequence[SetResult]) -> list[str]:
    header = ["set", "system", "micro-F1", "nDCG@5", "calibration error", "max_precision"]
    header += [f"precision at {WANTED_PRECISION}", f"recall at {WANTED_PRECISION}"]
    header += ["valid paths", "children above a parent", "full under"]
    header += ["fall, named words", "fall, random words"]
    rows = [
        [result.name, name, *_trust_cells(figures.trust)]
        for result in results
        for name, figures in result.figures.items()
        if figures.trust
    ]
    return ["### Trust", table(header, rows, text_columns=2)] if rows else []


def _pecos_cells(own: Figures, pecos: Sequence[Figures]) -> list[str]:
    """Compare each figure with whichever of PECOS's rows does better on it."""
    leads = (own.precision[k] - max(it.precision[k] for it in pecos) for k in (1, 5))
    ratios = (
        min(it.row_seconds for it in pecos) / own.row_seconds,
        min(it.train_seconds for it in pecos) / own.train_seconds,
        own.model_bytes / min(it.model_bytes for it in pecos),
        own.peak_bytes / min(it.peak_bytes for it in pecos),
    )
    return [*(f"{lead:+.2f}" for lead in leads), *(_number(ratio) + _TIMES for ratio in ratios)]


def _pecos_section(results: Sequence[SetResult]) -> list[str]:
    header = ["set", "system", "P@1", "P@5", "prediction speed", "training speed"]
    header += ["model size", "peak memory"]
    rows = [
        [result.name, name, *_pecos_cells(result.figures[name], pecos)]
        for result in results
        if (pecos := result.pecos_figures())
        for name in (MLCSEQ_FAST.name, MLCSEQ_DEFAULT.name)
        if name in result.figures
    ]
    return ["### Against PECOS", table(header, rows, text_columns=2)] if rows else []


def _summary_section(results: Sequence[SetResult]) -> list[str]:
    """Give the main table of docs/benchmarks.md."""
    systems = (MLCSEQ_DEFAULT.name, MLCSEQ_FAST.name, PECOS[0].name)
    cells: dict[str, Callable[[Figures], str]] = {
        "P@1": lambda it: f"{it.precision[1]:.1f}",
        "µs a row": lambda it: _number(it.row_seconds * 1e6),
        "training s": lambda it: _number(it.train_seconds),
    }
    header = ["set", "labels"]
    for title in cells:
        header += [f"{title}: default", "fast", "PECOS"]
    rows = [
        [result.name, f"{result.labels:,}"]
        + [cell(result.figures[name]) for cell in cells.values() for name in systems]
        for result in sorted(results, key=lambda result: -result.labels)
        if all(name in result.figures for name in systems)
    ]
    return ["### Summary", table(header, rows)] if rows else []


def _ratio_cells(ratio: Ratio) -> list[str]:
    by_round = f"{_number(ratio.lowest)} to {_number(ratio.highest)}"
    return [ratio.own, ratio.peer, by_round, _number(ratio.value) + _TIMES]


def _neural_section(result: SetResult) -> list[str]:
    header = ["work", "system", "against", "by round", "speed"]
    rows = [[race.title, *_ratio_cells(ratio)] for race in result.races for ratio in race.ratios]
    title = f"### Neural speed on {result.name}"
    return [title, table(header, rows, text_columns=3)] if rows else []


def markdown(run: RunResult) -> str:
    """Return the whole report, with the comparisons last, where a terminal leaves them in view."""
    blocks = [
        "### Machine and versions",
        "\n".join(f"- {name}: {value}" for name, value in run.environment.items()),
        *(block for result in run.sets for block in _set_section(result)),
        *_scaling_section(run.sets),
        *_serving_section(run.sets),
        *_trust_section(run.sets),
        *_pecos_section(run.sets),
        *_summary_section(run.sets),
        *(block for result in run.sets for block in _neural_section(result)),
    ]
    return "\n\n".join(blocks)
