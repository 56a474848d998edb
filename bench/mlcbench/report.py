"""Lay out a run's results as Markdown."""

import math
from collections.abc import Iterable, Sequence

from mlcbench.metrics import CUT_OFFS
from mlcbench.results import MEGABYTE, Figures, RunResult, SetResult
from mlcbench.systems import MLCSEQ_FAST, SYSTEMS
from mlcbench.targets import TARGETS, Target


def _number(value: float) -> str:
    """Give three significant digits, or the whole part where that has more."""
    decimals = max(0, 2 - math.floor(math.log10(value))) if value > 0 else 0
    return f"{value:,.{decimals}f}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> str:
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


def _set_section(result: SetResult) -> list[str]:
    header = ["system", *(f"P@{k}" for k in CUT_OFFS)]
    header += ["train s", "µs a row", "model MB", "peak MB (at start)", "load ms"]
    rows = []
    for name in (system.name for system in SYSTEMS):
        if name in result.figures:
            rows.append([name, *_figure_cells(result.figures[name])])
        elif name in result.failures:
            rows.append([name, *["-"] * (len(header) - 1)])
    return [
        f"### {result.name}",
        f"{result.train_rows:,} training rows, {result.test_rows:,} test rows, "
        f"{result.labels:,} labels.",
        _table(header, rows),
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
    return ["### Two cores and new connections", _table(header, rows)] if rows else []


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
    return ["### Tagging and memory", _table(header, rows)] if rows else []


def _target_row(target: Target, results: Sequence[SetResult]) -> list[str]:
    suffix = {"points": "", "times": "\N{MULTIPLICATION SIGN}", "%": "%", "MB": " MB"}[target.unit]
    scope = f" on {target.only_on}" if target.only_on else ""
    cells = [target.title, f"{target.relation} {target.bound:g}{suffix}{scope}"]
    for result in results:
        value, verdict = target.judge(result)
        if value is None:
            cells.append(verdict)
        else:
            figure = f"{value:+.2f}" if target.unit == "points" else _number(value)
            mark = {"met": " met", "missed": " **missed**"}.get(verdict, "")
            cells.append(f"{figure}{suffix}{mark}")
    return cells


def _targets_section(results: Sequence[SetResult]) -> list[str]:
    header = [MLCSEQ_FAST.name, "target", *(result.name for result in results)]
    rows = (_target_row(target, results) for target in TARGETS)
    return ["### Targets", _table(header, rows, text_columns=2)]


def markdown(run: RunResult) -> str:
    """Return the whole report, with the verdicts last, where a terminal leaves them in view."""
    blocks = [
        "### Machine and versions",
        "\n".join(f"- {name}: {value}" for name, value in run.environment.items()),
        *(block for result in run.sets for block in _set_section(result)),
        *_scaling_section(run.sets),
        *_serving_section(run.sets),
        *_targets_section(run.sets),
    ]
    return "\n\n".join(blocks)
