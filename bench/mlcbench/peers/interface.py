"""What the worker needs from a peer."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BEAM = 10


@dataclass(frozen=True)
class TrainingSet:
    """Rows of space-separated words, and the ascending numbers of each row's labels."""

    texts: list[str]
    labels: list[list[int]]
    label_count: int


class Stopwatch:
    """Adds up the steps that a peer is charged for."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Charge the enclosed step."""
        start = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - start


class Peer(ABC):
    """One process calls train and save; another calls the rest, in order."""

    def __init__(self, model_folder: Path, scratch_folder: Path) -> None:
        self.model_folder = model_folder
        self.scratch_folder = scratch_folder

    @abstractmethod
    def train(self, rows: TrainingSet, stopwatch: Stopwatch) -> None:
        """Vectorise and train, with the stopwatch stopped for changes of format."""

    @abstractmethod
    def save(self) -> None:
        """Leave what prediction needs, and nothing else, in the model folder."""

    @abstractmethod
    def load(self) -> None:
        """Get ready to predict, from the model folder."""

    def optimise(self) -> None:  # noqa: B027 (most peers have nothing to do)
        """Trade time and memory for faster prediction. Neither is charged."""

    @abstractmethod
    def predict(self, texts: list[str]) -> Any:
        """Vectorise and predict. The result stays in the peer's own form, as this is timed."""

    @abstractmethod
    def rankings(self, predictions: Any) -> list[list[int]]:
        """Turn predict's result into label numbers, best first."""
