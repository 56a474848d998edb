"""Everything that measuring one system on one set starts from."""

from dataclasses import dataclass
from pathlib import Path

from mlcbench.datasets import DataSet, Example


@dataclass(frozen=True)
class Workload:
    """A set's files and rows, the run's limits, and a folder that is deleted after the set."""

    files: DataSet
    train: list[Example]
    test: list[Example]
    repeats: int
    time_limit: float
    folder: Path
    with_serving: bool = False
    trim_taxonomy: bool = True
    """A taxonomy that was cut down to a whole set's labels gives away those of the test rows."""

    @property
    def truth(self) -> list[tuple[str, ...]]:
        """The labels of each test row."""
        return [example.labels for example in self.test]
