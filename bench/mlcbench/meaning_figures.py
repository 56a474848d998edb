"""The figures of bench/meaning, which are worked out in one way for mlcseq and its peers."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mlcbench.metrics import Truth, tag_precision_and_recall

_BINS = 10
# Each system's time a row is set against that of its rivals, from the same labelled rows.
RIVALS = {
    "fast": ("plain", "plain-fast"),
    "balanced": ("logistic", "logistic-int8"),
    "best": ("logistic", "logistic-int8"),
}
TEACHER = "balanced"


class Run(NamedTuple):
    """A system and its rows: "all", "names" or a sample's size, and then + for unlabelled rows."""

    system: str
    rows: str

    def __str__(self) -> str:
        return f"{self.system}:{self.rows}"

    def on_labelled_rows(self, system: str) -> "Run":
        """Return that system's run on the labelled rows of this one."""
        return Run(system, self.rows.rstrip("+"))


@dataclass(frozen=True)
class Answers:
    """The seconds of training, and each test row's best label, that label's score, and its tags."""

    seconds: float
    labels: Sequence[str | None]
    scores: Sequence[float]
    tags: Sequence[Sequence[str]]
    kept: bool = False
    """Whether an earlier run measured these."""
    encoding_seconds: float = 0
    """How much of the training was mlcseq's pass of the encoder over the rows."""


class Accuracy(NamedTuple):
    """A figure is None where the set gives it no meaning."""

    precision_at_1: float
    micro_f1: float | None
    calibration_error: float
    auroc: float | None


def _calibration_error(scored: Sequence[tuple[float, bool]]) -> float:
    surplus: dict[int, float] = defaultdict(float)
    for score, is_right in scored:
        surplus[int(score * _BINS)] += score - is_right
    return sum(map(abs, surplus.values())) / len(scored)


def _auroc(high: Sequence[float], low: Sequence[float]) -> float:
    """Return the chance that one of the first is above one of the second. A tie counts half."""
    low = sorted(low)
    below = sum(bisect_left(low, score) + bisect_right(low, score) for score in high) / 2
    return below / (len(high) * len(low))


def _micro_f1(tags: Sequence[Sequence[str]], truth: Truth) -> float:
    precision, recall = tag_precision_and_recall(tags, truth)
    return 2 * precision * recall / (precision + recall) if precision else 0


def accuracy(answers: Answers, truth: Truth) -> Accuracy:
    """Rows with no true label are out of scope, and count only for micro-F1 and AUROC."""
    rows = list(zip(answers.labels, answers.scores, truth, strict=True))
    scored = [(score, label in labels) for label, score, labels in rows if labels]
    outside = [score for _, score, labels in rows if not labels]
    return Accuracy(
        100 * sum(is_right for _, is_right in scored) / len(scored),
        _micro_f1(answers.tags, truth) if any(len(labels) > 1 for labels in truth) else None,
        _calibration_error(scored),
        _auroc([score for score, _ in scored], outside) if outside else None,
    )


def ratios(
    answers: Mapping[Run, Answers], row_seconds: Mapping[Run, float], truth: Truth
) -> Iterator[tuple[Run, str, float]]:
    """Yield each ratio whose two sides were both measured."""
    for run, own in answers.items():
        for rival in map(run.on_labelled_rows, RIVALS.get(run.system, ())):
            if rival in row_seconds:
                yield run, f"time a row, to that of {rival}", row_seconds[run] / row_seconds[rival]
        if run.system == "balanced" and own.encoding_seconds:
            yield run, "training, to its encoder pass", own.seconds / own.encoding_seconds
        plain, teacher = run.on_labelled_rows("plain"), run.on_labelled_rows(TEACHER)
        if run.system == "taught":
            low, reached, high = (accuracy(answers[r], truth)[0] for r in (plain, run, teacher))
            if high > low:
                yield run, f"gap closed from {plain} to {teacher}", (reached - low) / (high - low)
