"""Draw each system's accuracy against its time a row, a panel to a set, as SVG.

The background is transparent, and the colours are mid-tones that show on white and on black.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from mlcbench.results import Figures, SetResult

_GREY = "#7b838d"
_COLUMNS = 2
_PANEL_WIDTH, _PANEL_HEIGHT = 420, 250
_LEFT, _RIGHT, _TOP, _BOTTOM = 52, 20, 28, 48  # a panel's margins around its plot
_LEGEND_HEIGHT = 30
_PADDING = 0.1  # of an axis's range, at each end
_CENTRED = 'font-size="11" text-anchor="middle"'


@dataclass(frozen=True)
class _Series:
    title: str
    shape: str
    """A path around the origin."""
    colour: str = _GREY
    is_filled: bool = False


_SQUARE = "M-4-4h8v8h-8z"
_SERIES = {
    "mlcseq-fast": _Series("mlcseq, fast", "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0z", "#2f81f7", True),
    "mlcseq-default": _Series("mlcseq, default", "M0-6l6 6-6 6-6-6z", "#d96c0b", True),
    "pecos-1gram": _Series("PECOS", _SQUARE, is_filled=True),
    "pecos-2gram": _Series("PECOS, pairs", _SQUARE),
    "omikuji": _Series("Omikuji", "M0-5l5 9h-10z"),
    "napkinxc": _Series("napkinXC", "M-5 0h10m-5-5v10"),
    "fasttext": _Series("fastText", "M-4-4l8 8m0-8l-8 8"),
}


@dataclass(frozen=True)
class _Axis:
    """Maps the values from low to high onto the pixels from start to end."""

    low: float
    high: float
    start: float
    end: float

    @classmethod
    def around(cls, values: Sequence[float], least_range: float, start: int, end: int) -> "_Axis":
        middle = (min(values) + max(values)) / 2
        reach = max(max(values) - min(values), least_range) * (0.5 + _PADDING)
        return cls(middle - reach, middle + reach, start, end)

    def place(self, value: float) -> float:
        return self.start + (self.end - self.start) * (value - self.low) / (self.high - self.low)


def _time_ticks(axis: _Axis) -> list[float]:
    """Return round numbers of microseconds. The axis holds their logarithms."""
    powers = range(math.floor(axis.low), math.ceil(axis.high))
    times = (digit * 10.0**power for power in powers for digit in (1, 3))
    return [time for time in times if axis.low <= math.log10(time) <= axis.high]


def _percent_ticks(axis: _Axis) -> list[int]:
    step = next(step for step in (1, 2, 5, 10, 20) if axis.high - axis.low <= 6 * step)
    return [percent for percent in range(0, 101, step) if axis.low <= percent <= axis.high]


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'


def _grid_line(path: str) -> str:
    return f'<path d="{path}" stroke="{_GREY}" stroke-opacity="0.25"/>'


def _mark(series: _Series, x: float, y: float) -> str:
    return (
        f'<path transform="translate({x:.1f} {y:.1f})" d="{series.shape}" '
        f'fill="{series.colour if series.is_filled else "none"}" stroke="{series.colour}" '
        f'stroke-width="1.5"><title>{series.title}</title></path>'
    )


def _points(result: SetResult) -> dict[_Series, tuple[float, float]]:
    """Return each system's logarithm of microseconds a row, and its P@1."""
    return {
        series: (math.log10(figures.row_seconds * 1e6), figures.precision[1])
        for system, series in _SERIES.items()
        if (figures := result.figures.get(system))
    }


def _draw_panel(result: SetResult) -> Iterator[str]:
    points = _points(result)
    right, bottom = _PANEL_WIDTH - _RIGHT, _PANEL_HEIGHT - _BOTTOM
    x = _Axis.around([time for time, _ in points.values()], 1, _LEFT, right)
    y = _Axis.around([percent for _, percent in points.values()], 4, bottom, _TOP)

    yield _text(_LEFT, _TOP - 10, f"{result.name}, {result.labels:,} labels", 'font-weight="600"')
    yield _text((_LEFT + right) / 2, bottom + 32, "microseconds a row", _CENTRED)
    yield _text(-(_TOP + bottom) / 2, 18, "P@1", f'{_CENTRED} transform="rotate(-90)"')
    for time in _time_ticks(x):
        place = x.place(math.log10(time))
        yield _grid_line(f"M{place:.1f} {_TOP}V{bottom}")
        yield _text(place, bottom + 16, f"{time:,g}", _CENTRED)
    for percent in _percent_ticks(y):
        yield _grid_line(f"M{_LEFT} {y.place(percent):.1f}H{right}")
        yield _text(_LEFT - 14, y.place(percent) + 4, str(percent), _CENTRED)
    for series, (log_time, precision) in points.items():
        yield _mark(series, x.place(log_time), y.place(precision))


def _draw_legend(results: Sequence[SetResult]) -> Iterator[str]:
    x = _LEFT + 6.0
    for series in _SERIES.values():
        if any(series in _points(result) for result in results):
            yield _mark(series, x, 14)
            yield _text(x + 11, 18, series.title)
            x += 36 + 6.8 * len(series.title)


def svg(sets: Sequence[SetResult]) -> str | None:
    """Return the chart of the sets that have two systems or more, or None if none has."""
    first_runs: dict[str, SetResult] = {}
    for result in sets:
        if len(_points(result)) > 1:
            first_runs.setdefault(result.name, result)
    results = sorted(first_runs.values(), key=lambda result: -result.labels)
    if not results:
        return None
    width = _COLUMNS * _PANEL_WIDTH
    height = _LEGEND_HEIGHT + math.ceil(len(results) / _COLUMNS) * _PANEL_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="13" fill="{_GREY}" role="img">',
        "<title>Accuracy against time a row. Up and to the left is better.</title>",
        *_draw_legend(results),
    ]
    for number, result in enumerate(results):
        row, column = divmod(number, _COLUMNS)
        corner = f"{column * _PANEL_WIDTH} {_LEGEND_HEIGHT + row * _PANEL_HEIGHT}"
        parts += [f'<g transform="translate({corner})">', *_draw_panel(result), "</g>"]
    return "\n".join([*parts, "</svg>\n"])


def read_sets(path: Path) -> Iterator[SetResult]:
    """Read a run's JSON file, as far as the chart needs it."""
    for stored in json.loads(path.read_text())["sets"]:
        result = SetResult(**stored | {"figures": {}, "races": []})
        for system, figures in stored["figures"].items():
            precision = {int(k): value for k, value in figures["precision"].items()}
            unused = dict.fromkeys(("scaling", "serving", "trust"))
            result.figures[system] = Figures(**figures | unused | {"precision": precision})
        yield result


def main() -> None:
    """Draw the chart again from one or more runs' figures."""
    parser = argparse.ArgumentParser(prog="bench/chart", description=main.__doc__)
    parser.add_argument("runs", nargs="+", type=Path, metavar="FILE.json")
    try:
        chart = svg([result for path in parser.parse_args().runs for result in read_sets(path)])
    except (OSError, ValueError, KeyError, TypeError) as error:
        sys.exit(f"bench/chart: not a run's figures: {error}")
    if chart is None:
        sys.exit("bench/chart: no set has figures for two systems")
    print(chart, end="")


if __name__ == "__main__":
    main()
