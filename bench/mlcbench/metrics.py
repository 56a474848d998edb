"""The one accuracy measure that scores every system's predictions."""

from collections.abc import Collection, Sequence

TOP_K = 5
CUT_OFFS = (1, 3, TOP_K)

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
