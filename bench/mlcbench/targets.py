"""The project's targets, each a comparison between figures from one run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

from mlcbench.results import MEGABYTE, Figures, Serving, SetResult
from mlcbench.systems import MLCSEQ_FAST, OTHER_PEERS, PECOS, System

Verdict = Literal["met", "missed", "no target", "not measured"]
Reading = Callable[[Figures], float]


class _NotMeasuredError(Exception):
    """A comparison needs a system that failed or was not selected."""


def _readings(result: SetResult, systems: Iterable[System], read: Reading) -> list[float]:
    """Return a reading for every system: the best of some rivals would prove nothing."""
    try:
        return [read(result.figures[system.name]) for system in systems]
    except KeyError:
        raise _NotMeasuredError from None


def _own(result: SetResult, read: Reading) -> float:
    return _readings(result, [MLCSEQ_FAST], read)[0]


def _points_ahead(result: SetResult, k: int) -> float:
    def read(figures: Figures) -> float:
        return figures.precision[k]

    # Rounding keeps a gap of exactly the allowance from failing on its last bit.
    return round(_own(result, read) - max(_readings(result, PECOS, read)), 9)


def _speed_up(result: SetResult, rivals: Iterable[System], seconds: Reading) -> float:
    return min(_readings(result, rivals, seconds)) / _own(result, seconds)


def _percent_of_pecos(result: SetResult, read: Reading) -> float:
    return 100 * _own(result, read) / min(_readings(result, PECOS, read))


def _two_thread_speed_up(figures: Figures) -> float:
    if figures.scaling is None:
        raise _NotMeasuredError
    return figures.train_seconds / figures.scaling.two_thread_train_seconds


def _parallel_speed_up(figures: Figures) -> float:
    if figures.scaling is None:
        raise _NotMeasuredError
    return figures.row_seconds / figures.scaling.parallel_row_seconds


def _serving(figures: Figures) -> Serving:
    if figures.serving is None:
        raise _NotMeasuredError
    return figures.serving


def _trigger_cost(figures: Figures) -> float:
    serving = _serving(figures)
    return serving.tagging_copy_seconds / (serving.copy_seconds + serving.predict_seconds)


@dataclass(frozen=True)
class Target:
    """A figure and its bound. With only_on, other sets show the figure without a verdict."""

    title: str
    measure: Callable[[SetResult], float]
    relation: Literal["at least", "over", "at most", "under"]
    bound: float
    unit: Literal["points", "times", "%", "MB"]
    only_on: str | None = None

    def judge(self, result: SetResult) -> tuple[float | None, Verdict]:
        """Return the figure on this set, and whether it meets the bound."""
        try:
            value = self.measure(result)
        except _NotMeasuredError:
            return None, "not measured"
        if self.only_on not in (None, result.name):
            return value, "no target"
        holds = {
            "at least": value >= self.bound,
            "over": value > self.bound,
            "at most": value <= self.bound,
            "under": value < self.bound,
        }
        return value, "met" if holds[self.relation] else "missed"


TARGETS = (
    Target("P@1 minus PECOS's", lambda r: _points_ahead(r, 1), "at least", -0.3, "points"),
    Target("P@5 minus PECOS's", lambda r: _points_ahead(r, 5), "at least", -0.3, "points"),
    Target(
        "prediction speed against PECOS",
        lambda r: _speed_up(r, PECOS, lambda f: f.row_seconds),
        "at least",
        10,
        "times",
    ),
    Target(
        "prediction speed against the fastest other peer",
        lambda r: _speed_up(r, OTHER_PEERS, lambda f: f.row_seconds),
        "over",
        1,
        "times",
    ),
    Target(
        "training speed against PECOS",
        lambda r: _speed_up(r, PECOS, lambda f: f.train_seconds),
        "at least",
        6,
        "times",
    ),
    Target(
        "model size, of PECOS's",
        lambda r: _percent_of_pecos(r, lambda f: f.model_bytes),
        "at most",
        100,
        "%",
    ),
    Target(
        "peak training memory, of PECOS's",
        lambda r: _percent_of_pecos(r, lambda f: f.peak_bytes),
        "at most",
        100,
        "%",
    ),
    Target(
        "training speed, two threads against one",
        lambda r: _own(r, _two_thread_speed_up),
        "at least",
        1.6,
        "times",
        only_on="debdeps",
    ),
    Target(
        "prediction speed, parallel plan against serial",
        lambda r: _own(r, _parallel_speed_up),
        "over",
        1,
        "times",
    ),
    Target(
        "first prediction, of PECOS's load time",
        lambda r: _percent_of_pecos(r, lambda f: f.load_seconds),
        "under",
        1,
        "%",
        only_on="tib-sid",
    ),
    Target(
        "COPY through a trigger, against COPY and prediction apart",
        lambda r: _own(r, _trigger_cost),
        "at most",
        1.3,
        "times",
        only_on="debtags",
    ),
    Target(
        "memory of twenty connections, against the model's size",
        lambda r: _own(r, lambda f: _serving(f).connections_bytes / f.model_bytes),
        "at most",
        1.5,
        "times",
        only_on="tib-sid",
    ),
    Target(
        "a backend's growth over a million predictions",
        lambda r: _own(r, lambda f: _serving(f).growth_bytes / MEGABYTE),
        "under",
        1,
        "MB",
    ),
)
