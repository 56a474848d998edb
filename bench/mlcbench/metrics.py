"""The accuracy measures that score every system's predictions."""

from collections import Counter
from collections.abc import Collection, Sequence

TOP_K = 5
CUT_OFFS = (1, 3, TOP_K)
WANTED_PRECISION = 0.9

Rankings = Sequence[Sequence[str]]
Truth = Sequence[Collection[str]]


def precision_at(k: int, rankings: Rankings, truth: Truth) -> float:
    """Return the percentage of the first k places that hold a true label.

    An empty place is a miss, and a repeated label counts once.
    """
    hits = sum(
        len(set(ranking[:k]).intersection(labels))
        for ranking, labels in zip(rankings, truth, strict=True)
    )
    return 100 * hits / (k * len(truth))


def precisions(rankings: Rankings, truth: Truth) -> dict[int, float]:
    """Return the precision at each reported cut-off."""
    return {k: precision_at(k, rankings, truth) for k in CUT_OFFS}


def tag_precision_and_recall(tags: Rankings, truth: Truth) -> tuple[float | None, float]:
    """Return micro-averaged percentages. With no tag at all, there is no precision."""
    hits = sum(len(set(row).intersection(labels)) for row, labels in zip(tags, truth, strict=True))
    given, true = sum(map(len, tags)), sum(map(len, truth))
    return 100 * hits / given if given else None, 100 * hits / max(true, 1)


def macro_f1(tags: Rankings, truth: Truth) -> float:
    """Return the mean F1, as a percentage, of the labels that are true or predicted somewhere."""
    uses: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    for found, true in zip(tags, truth, strict=True):
        uses.update([*found, *true])
        hits.update(label for label in found if label in true)
    return sum(200 * hits[label] / count for label, count in uses.items()) / len(uses)
