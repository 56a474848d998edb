"""The project's targets, each a comparison between figures from one run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from mlcbench.generated_sets import TENTH
from mlcbench.metrics import WANTED_PRECISION
from mlcbench.results import MEGABYTE, Figures, Paths, Serving, SetResult, Trust
from mlcbench.systems import MLCSEQ_BEST, MLCSEQ_DEFAULT, MLCSEQ_FAST, OTHER_PEERS, PECOS, System

Verdict = Literal["met", "missed", "no target", "not measured"]
Reading = Callable[[Figures], float]


# What the default options must reach, by set: P@1, P@5 and micro-F1.
_ACCURACY = {
    "tib-sid": (56.0, 25.5, None),
    "wordnet": (48.0, 14.2, None),
    "debdeps": (71.0, 37.0, None),
    "debtags": (95.5, 72.4, 69.5),
    "ohsumed": (78.5, None, 68.5),
    "duee-zh": (96.4, None, 91.0),
    "aapd-rebuilt": (82.5, None, 70.0),
}
_MOST_LABELS = ("debdeps", "debtags", "tib-sid", "wordnet")

# mlcseq-fast's speed against PECOS on debdeps, from docs/benchmarks.md, for runs without that set.
_DEBDEPS_TRAINING, _DEBDEPS_PREDICTION = 20.2, 12.4


class _NoTargetError(Exception):
    """The figure does not apply to this set."""


class _NotMeasuredError(Exception):
    """A comparison needs a system that failed or was not selected."""


def _readings(result: SetResult, systems: Iterable[System], read: Reading) -> list[float]:
    """Return a reading for every system: the best of some rivals would prove nothing."""
    try:
        return [read(result.figures[system.name]) for system in systems]
    except KeyError:
        raise _NotMeasuredError from None


def _own(result: SetResult, read: Reading, system: System = MLCSEQ_FAST) -> float:
    return _readings(result, [system], read)[0]


def _default(read: Reading) -> Callable[[SetResult], float]:
    return lambda result: _own(result, read, MLCSEQ_DEFAULT)


def _best(read: Reading) -> Callable[[SetResult], float]:
    return lambda result: _own(result, read, MLCSEQ_BEST)


def pecos_rivals(result: SetResult) -> tuple[System, ...]:
    """Return PECOS's rows. The slow one, with word pairs, may be left out, but may not fail."""
    return PECOS if result.tried(PECOS[1].name) else PECOS[:1]


def _points_ahead(result: SetResult, k: int) -> float:
    def read(figures: Figures) -> float:
        return figures.precision[k]

    # Rounding keeps a gap of exactly the allowance from failing on its last bit.
    return round(_own(result, read) - max(_readings(result, pecos_rivals(result), read)), 9)


def _speed_up(
    result: SetResult, rivals: Iterable[System], seconds: Reading, own: System = MLCSEQ_FAST
) -> float:
    return min(_readings(result, rivals, seconds)) / _own(result, seconds, own)


def _percent_of_pecos(result: SetResult, read: Reading) -> float:
    return 100 * _own(result, read) / min(_readings(result, pecos_rivals(result), read))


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


def _trust(figures: Figures) -> Trust:
    if figures.trust is None:
        raise _NotMeasuredError
    return figures.trust


def _paths(figures: Figures) -> Paths:
    paths = _trust(figures).paths
    if paths is None:
        raise _NoTargetError
    return paths


def _held_precision(figures: Figures) -> float:
    """Training is excused where it said that it cannot hold the precision, or calibrate."""
    trust = _trust(figures)
    if trust.max_precision is None or trust.max_precision < 100 * WANTED_PRECISION:
        raise _NoTargetError
    return trust.held_precision or 0


def _random_share_of_fall(figures: Figures) -> float:
    falls = _trust(figures).explanations
    return 100 * falls.random_fall / falls.named_fall if falls.named_fall > 0 else 100


def _accuracy_bounds(column: int) -> dict[str, float]:
    return {name: bound for name, row in _ACCURACY.items() if (bound := row[column]) is not None}


@dataclass(frozen=True)
class Target:
    """A figure and its bound. With bounds by set, other sets show the figure without a verdict."""

    title: str
    measure: Callable[[SetResult], float]
    relation: Literal["at least", "over", "at most", "under"]
    bound: float | Mapping[str, float]
    unit: Literal["points", "score", "times", "%", "MB", "error", "count"]

    def bound_on(self, set_name: str) -> float | None:
        """Return the bound that this set must meet, if any."""
        return self.bound.get(set_name) if isinstance(self.bound, Mapping) else self.bound

    def judge(self, result: SetResult) -> tuple[float | None, Verdict]:
        """Return the figure on this set, and whether it meets the bound."""
        try:
            value = self.measure(result)
        except _NotMeasuredError:
            return None, "not measured"
        except _NoTargetError:
            return None, "no target"
        bound = self.bound_on(result.name)
        if bound is None:
            return value, "no target"
        holds = {
            "at least": value >= bound,
            "over": value > bound,
            "at most": value <= bound,
            "under": value < bound,
        }
        return value, "met" if holds[self.relation] else "missed"


_FAST_TARGETS = (
    Target("P@1 minus PECOS's", lambda r: _points_ahead(r, 1), "at least", -0.3, "points"),
    Target("P@5 minus PECOS's", lambda r: _points_ahead(r, 5), "at least", -0.3, "points"),
    Target(
        "prediction speed against PECOS",
        lambda r: _speed_up(r, pecos_rivals(r), lambda f: f.row_seconds),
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
        lambda r: _speed_up(r, pecos_rivals(r), lambda f: f.train_seconds),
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
        {"debdeps": 1.6},
        "times",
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
        {"tib-sid": 1},
        "%",
    ),
    Target(
        "COPY through a trigger, against COPY and prediction apart",
        lambda r: _own(r, _trigger_cost),
        "at most",
        {"debtags": 1.3},
        "times",
    ),
    Target(
        "memory of twenty connections, against the model's size",
        lambda r: _own(r, lambda f: _serving(f).connections_bytes / f.model_bytes),
        "at most",
        {"tib-sid": 1.5},
        "times",
    ),
    Target(
        "a backend's growth over a million predictions",
        lambda r: _own(r, lambda f: _serving(f).growth_bytes / MEGABYTE),
        "under",
        1,
        "MB",
    ),
)

_DEFAULT_TARGETS = (
    Target("P@1", _default(lambda f: f.precision[1]), "at least", _accuracy_bounds(0), "score"),
    Target("P@5", _default(lambda f: f.precision[5]), "at least", _accuracy_bounds(1), "score"),
    Target(
        "micro-F1", _default(lambda f: _trust(f).micro_f1), "at least", _accuracy_bounds(2), "score"
    ),
    Target(
        "prediction speed against PECOS",
        lambda r: _speed_up(r, pecos_rivals(r), lambda f: f.row_seconds, MLCSEQ_DEFAULT),
        "at least",
        dict.fromkeys(_MOST_LABELS, 3),
        "times",
    ),
    Target(
        "training speed against PECOS",
        lambda r: _speed_up(r, pecos_rivals(r), lambda f: f.train_seconds, MLCSEQ_DEFAULT),
        "at least",
        dict.fromkeys(_MOST_LABELS, 1.5),
        "times",
    ),
    Target(
        "calibration error",
        _default(lambda f: _trust(f).calibration_error),
        "at most",
        0.03,
        "error",
    ),
    Target(
        f"precision with min_precision {WANTED_PRECISION}",
        _default(_held_precision),
        "at least",
        87,
        "score",
    ),
    Target("valid paths", _default(lambda f: _paths(f).valid_percent), "at least", 100, "%"),
    Target(
        "children that outscore a parent",
        _default(lambda f: _paths(f).outscoring_children),
        "at most",
        0,
        "count",
    ),
    Target(
        "full answers with under",
        _default(lambda f: _paths(f).full_under_percent),
        "at least",
        100,
        "%",
    ),
    Target(
        "fall without random words, of that without the named ones",
        _default(_random_share_of_fall),
        "at most",
        33,
        "%",
    ),
)

_BEST_TARGETS = (
    Target("P@5", _best(lambda f: f.precision[5]), "at least", {"tib-sid": 27.0}, "score"),
)

TARGETS: dict[str, tuple[Target, ...]] = {
    MLCSEQ_FAST.name: _FAST_TARGETS,
    MLCSEQ_DEFAULT.name: _DEFAULT_TARGETS,
    MLCSEQ_BEST.name: _BEST_TARGETS,
}


def scale_targets(results: Sequence[SetResult]) -> tuple[Target, ...]:
    """Return mlcseq-fast's targets on the largest generated set. They draw on the other sets."""

    def named(name: str) -> SetResult:
        for result in results:
            if result.name == name:
                return result
        raise _NotMeasuredError

    def speed(title: str, seconds: Reading, published: float) -> Target:
        def measure(result: SetResult) -> float:
            return _speed_up(result, pecos_rivals(result), seconds)

        try:
            bound = measure(named("debdeps"))
        except _NotMeasuredError:
            bound = published
        return Target(f"{title} against PECOS, as on debdeps", measure, "at least", bound, "times")

    def growth(title: str, read: Reading, bound: float) -> Target:
        def measure(result: SetResult) -> float:
            return _own(result, read) / _own(named(TENTH), read)

        return Target(f"{title}, against {TENTH}", measure, "at most", bound, "times")

    def peak_megabytes(result: SetResult) -> float:
        return _own(result, lambda f: f.peak_bytes / MEGABYTE)

    return (
        Target("peak training memory", peak_megabytes, "under", 12_000, "MB"),
        speed("training speed", lambda f: f.train_seconds, _DEBDEPS_TRAINING),
        speed("prediction speed", lambda f: f.row_seconds, _DEBDEPS_PREDICTION),
        growth("training time", lambda f: f.train_seconds, 15),
        growth("peak training memory", lambda f: f.peak_bytes, 15),
        growth("time a row", lambda f: f.row_seconds, 3),
    )
