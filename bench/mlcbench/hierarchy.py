"""The rules that answers must keep to in a hierarchy, checked apart from mlcseq's own code."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise


class Hierarchy:
    """Labels and their parents. A label that is not listed is a root."""

    def __init__(self, edges: Iterable[tuple[str, str | None]]) -> None:
        self._parents: defaultdict[str, set[str]] = defaultdict(set)
        self._children: defaultdict[str, set[str]] = defaultdict(set)
        for label, parent in edges:
            if parent is not None:
                self._parents[label].add(parent)
                self._children[parent].add(label)
        self.inner_labels = sorted(self._children)

    def subtree(self, label: str) -> set[str]:
        """Return the label and all its descendants."""
        found, waiting = {label}, [label]
        while waiting:
            new = self._children[waiting.pop()] - found
            found |= new
            waiting += new
        return found

    def is_path(self, path: Sequence[str]) -> bool:
        """Say whether the labels lead down from a root."""
        starts_at_root = len(path) > 0 and not self._parents[path[0]]
        return starts_at_root and all(up in self._parents[down] for up, down in pairwise(path))

    def outscoring_children(self, scores: Mapping[str, float]) -> int:
        """Count the labels that beat a parent. One that is absent is beaten."""
        return sum(
            any(parent not in scores or scores[parent] < score for parent in self._parents[label])
            for label, score in scores.items()
        )
