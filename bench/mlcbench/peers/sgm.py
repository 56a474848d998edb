"""SGM's PyTorch twin as a peer. A batch is a list of rows, and a row is a text and its labels."""

import random
from collections import Counter
from collections.abc import Callable, Iterable
from statistics import fmean
from typing import Any

import torch
from sgm_twin import Row, Settings, Trainer, Twin

from mlcbench.measuring import timed
from mlcbench.peer_input import WORD
from mlcbench.peers.serving import serve

Batches = list[list[tuple[str, list[str]]]]


def _commonest_first(rows: Iterable[Iterable[str]], most: int | None = None) -> list[str]:
    counts = Counter(item for row in rows for item in dict.fromkeys(row))
    return [item for item, _ in counts.most_common(most)]


class Model:
    """An untrained twin, with the vocabulary and the labels of these batches."""

    def __init__(self, options: dict[str, Any], batches: Batches) -> None:
        self.max_tokens = options["max_tokens"]
        rows = [row for batch in batches for row in batch]
        words = _commonest_first((self.split(text) for text, _ in rows), options["vocabulary_size"])
        self.word_numbers = {word: number for number, word in enumerate(words, start=1)}
        self.labels = _commonest_first(labels for _, labels in rows)
        numbers = {label: number for number, label in enumerate(self.labels)}
        self.batches = [
            [
                Row(
                    self.read(text),
                    sorted(map(numbers.__getitem__, labels))[: options["max_labels"]],
                )
                for text, labels in batch
            ]
            for batch in batches
        ]
        sizes = {
            "word_count": len(words) + 1,
            "label_count": len(self.labels),
            "max_labels": max(len(row.labels) for batch in self.batches for row in batch),
        }
        torch.manual_seed(0)
        self.twin = Twin(Settings.pick(options | sizes))
        self.trainer = Trainer(self.twin, len(batches))
        self.shuffler = random.Random(0)

    def split(self, text: str) -> list[str]:
        return WORD.findall(text.lower())[: self.max_tokens]

    def read(self, text: str) -> list[int]:
        return [self.word_numbers.get(word, 0) for word in self.split(text)] or [0]

    def run_epoch(self) -> float:
        self.shuffler.shuffle(self.batches)
        return fmean(self.trainer.step(batch)[0] for batch in self.batches)

    def generate(self, text: str) -> list[str]:
        return [self.labels[label] for label in self.twin.generate(self.read(text)).labels]


def training(options: dict[str, Any], batches: Batches, threads: int) -> Callable[[], Any]:
    """An attempt trains a new model, and returns its fastest epoch's seconds and its last loss."""

    def attempt() -> tuple[float, float]:
        torch.set_num_threads(threads)
        model = Model(options, batches)
        epochs = [timed(model.run_epoch) for _ in range(options["epochs"])]
        return min(epochs)[0], epochs[-1][1]

    return attempt


def generation(options: dict[str, Any], batches: Batches, texts: list[str]) -> Callable[[], Any]:
    """Train a model. An attempt then gives the best sequence of each text in turn."""
    torch.set_num_threads(1)
    model = Model(options, batches)
    for _ in range(options["epochs"]):
        model.run_epoch()
    model.twin.eval()

    def attempt() -> tuple[float, list[list[str]]]:
        torch.set_num_threads(1)
        with torch.inference_mode():
            return timed(lambda: [model.generate(text) for text in texts])

    return attempt


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    serve(training, generation)
