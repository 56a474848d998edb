"""fastText's supervised classifier."""

from typing import Any

import fasttext

from mlcbench.metrics import TOP_K
from mlcbench.peers.interface import Peer, Stopwatch, TrainingSet

_LABEL_PREFIX = "__label__"

# Each step of a full softmax visits every label, so more labels get the hierarchical one.
_MOST_LABELS_FOR_SOFTMAX = 1000

# The defaults, 5 epochs at rate 0.1, leave sets of this size far from trained.
_EPOCHS = 25
_LEARNING_RATE = 1.0


class FastText(Peer):
    """Averaged word embeddings under a softmax."""

    def train(self, rows: TrainingSet, stopwatch: Stopwatch) -> None:
        path = self.scratch_folder / "train.txt"
        with path.open("w", encoding="utf-8") as file:
            for text, labels in zip(rows.texts, rows.labels, strict=True):
                print(*(f"{_LABEL_PREFIX}{label}" for label in labels), text, file=file)
        loss = "softmax" if rows.label_count <= _MOST_LABELS_FOR_SOFTMAX else "hs"
        with stopwatch.running():
            self._model = fasttext.train_supervised(
                str(path), loss=loss, epoch=_EPOCHS, lr=_LEARNING_RATE, thread=1, verbose=0
            )

    def save(self) -> None:
        self._model.save_model(str(self.model_folder / "model.bin"))

    def load(self) -> None:
        self._model = fasttext.load_model(str(self.model_folder / "model.bin"))

    def predict(self, texts: list[str]) -> Any:
        return self._model.predict(texts, k=TOP_K)

    def rankings(self, predictions: Any) -> list[list[int]]:
        labels, _ = predictions
        return [[int(label.removeprefix(_LABEL_PREFIX)) for label in row] for row in labels]
