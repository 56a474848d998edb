"""Draw each system's accuracy and speed against PECOS's, a set to a line, as SVG.

The background is transparent, and the colours are mid-tones that show on white and on black.
"""

import argparse
import json
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from mlcbench.results import Figures, SetResult
from mlcbench.systems import MLCSEQ_DEFAULT, MLCSEQ_FAST, OTHER_PEERS

_GREY = "#7b838d"
_NAME_WIDTH, _PANEL_WIDTH, _PANEL_GAP = 116, 208, 28
_TOP, _LINE_HEIGHT, _BOTTOM = 62, 46, 26
_PADDING = 0.09  # of a panel's range, at each end, for the figures above the outermost marks


@dataclass(frozen=True)
class _Series:
    system: str
    title: str
    colour: str
    shape: str
    """A path around the origin."""
    figure_offset: int = 0
    """How far below the mark its figure stands, or 0 for no figure."""


_DISC = "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0z"
_PEER_SHAPES = ("M-3.5-3.5h7v7h-7z", "M0-4.5l4.5 8h-9z", "M-3.5-3.5l7 7m0-7l-7 7")
_SERIES = (
    _Series(MLCSEQ_FAST.name, "mlcseq, fast", "#2f81f7", _DISC, -9),
    _Series(MLCSEQ_DEFAULT.name, "mlcseq, default", "#d96c0b", "M0-6l6 6-6 6-6-6z", 17),
    *(
        _Series(peer.name, title, _GREY, shape)
        for peer, title, shape in zip(
            OTHER_PEERS, ("Omikuji", "napkinXC", "fastText"), _PEER_SHAPES, strict=True
        )
    ),
)


@dataclass(frozen=True)
class _Panel:
    """A merit is higher for the better system. Speeds are logarithms, so PECOS is always at 0."""

    title: str
    merit: Callable[[Figures], float]
    is_ratio: bool

    def figure(self, lead: float) -> str:
        if not self.is_ratio:
            return f"{lead:+.1f}".replace("-", "\N{MINUS SIGN}")
        return f"{10**lead:.{0 if 10**lead >= 9.95 else 1}f}\N{MULTIPLICATION SIGN}"

    def ticks(self, low: float, high: float) -> Iterator[tuple[float, str]]:
        """Yield round places other than 0, with their captions."""
        if self.is_ratio:
            ratios = (0.01, 0.1, 10, 100, 1000) if high - low > 2.5 else (0.1, 0.3, 3, 10, 30, 100)
            ticks = [(math.log10(ratio), f"{ratio:g}\N{MULTIPLICATION SIGN}") for ratio in ratios]
        else:
            step = next(step for step in (1, 2, 5, 10, 20, 50) if high - low <= 5 * step)
            ticks = [(i * step, self.figure(i * step)[:-2]) for i in range(-5, 6) if i]
        return ((place, caption) for place, caption in ticks if low <= place <= high)


_PANELS = (
    _Panel("Prediction speed", lambda f: -math.log10(f.row_seconds), is_ratio=True),
    _Panel("Training speed", lambda f: -math.log10(f.train_seconds), is_ratio=True),
    _Panel("Precision at 1, in points", lambda f: f.precision[1], is_ratio=False),
)
_WIDTH = _NAME_WIDTH + len(_PANELS) * (_PANEL_WIDTH + _PANEL_GAP) - _PANEL_GAP // 2


def _leads(panel: _Panel, result: SetResult) -> dict[_Series, float]:
    """Compare with whichever of PECOS's rows does better."""
    pecos = max(map(panel.merit, result.pecos_figures()))
    measured = (series for series in _SERIES if series.system in result.figures)
    return {series: panel.merit(result.figures[series.system]) - pecos for series in measured}


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'


def _line(path: str, opacity: float) -> str:
    return f'<path d="{path}" stroke="{_GREY}" stroke-opacity="{opacity}"/>'


def _mark(series: _Series, x: float, y: float) -> str:
    fill = series.colour if series.figure_offset else "none"
    return (
        f'<path transform="translate({x:.1f} {y:.1f})" d="{series.shape}" fill="{fill}" '
        f'stroke="{series.colour}" stroke-width="1.2"/>'
    )


def _middle_of(line: int) -> float:
    return _TOP + (line + 0.5) * _LINE_HEIGHT


def _draw_panel(panel: _Panel, left: float, results: Sequence[SetResult]) -> Iterator[str]:
    lines = [_leads(panel, result) for result in results]
    places = [0, 0.5 if panel.is_ratio else 1, *(lead for line in lines for lead in line.values())]
    padding = _PADDING * (max(places) - min(places))
    low, high = min(places) - padding, max(places) + padding

    def x_of(lead: float) -> float:
        return left + _PANEL_WIDTH * (lead - low) / (high - low)

    bottom, centred = _TOP + len(results) * _LINE_HEIGHT, 'font-size="11" text-anchor="middle"'
    yield _text(left, _TOP - 12, panel.title, 'font-weight="600"')
    for place, caption in [(0, "PECOS"), *panel.ticks(low, high)]:
        yield _line(f"M{x_of(place):.1f} {_TOP}V{bottom}", 0.2 if place else 0.9)
        yield _text(x_of(place), bottom + 16, caption, centred)
    for number, leads in enumerate(lines):
        y = _middle_of(number)
        yield _line(f"M{left} {y}h{_PANEL_WIDTH}", 0.2)
        for series, lead in reversed(leads.items()):
            yield _mark(series, x_of(lead), y)
            if series.figure_offset:
                style = f'{centred} font-weight="600" fill="{series.colour}"'
                yield _text(x_of(lead), y + series.figure_offset, panel.figure(lead), style)


def _draw_legend(results: Sequence[SetResult]) -> Iterator[str]:
    x = _NAME_WIDTH + 6.0
    for series in _SERIES:
        if any(series.system in result.figures for result in results):
            yield _mark(series, x, 14)
            yield _text(x + 11, 18, series.title)
            x += 38 + 6.8 * len(series.title)


def _can_draw(result: SetResult) -> bool:
    has_pecos = bool(result.pecos_figures())
    return has_pecos and any(series.system in result.figures for series in _SERIES)


def svg(sets: Sequence[SetResult]) -> str | None:
    """Return the chart of the sets that have PECOS and another system, or None if none has."""
    first_runs: dict[str, SetResult] = {}
    for result in filter(_can_draw, sets):
        first_runs.setdefault(result.name, result)
    results = sorted(first_runs.values(), key=lambda result: -result.labels)
    if not results:
        return None
    height = _TOP + len(results) * _LINE_HEIGHT + _BOTTOM
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" '
        f'font-size="13" fill="{_GREY}" role="img">',
        "<title>Speed and accuracy against PECOS. Further right is better.</title>",
        *_draw_legend(results),
    ]
    for number, result in enumerate(results):
        y = _middle_of(number)
        parts.append(_text(0, y - 2, result.name, 'font-weight="600"'))
        parts.append(_text(0, y + 12, f"{result.labels:,} labels", 'font-size="11"'))
    for number, panel in enumerate(_PANELS):
        parts += _draw_panel(panel, _NAME_WIDTH + number * (_PANEL_WIDTH + _PANEL_GAP), results)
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
        sys.exit("bench/chart: no set has figures for both PECOS and another system")
    print(chart, end="")


if __name__ == "__main__":
    main()
