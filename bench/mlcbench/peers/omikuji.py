"""Omikuji with one tree, its fastest form."""

from itertools import pairwise
from pathlib import Path
from typing import Any

import omikuji

from mlcbench.metrics import TOP_K
from mlcbench.peers.interface import BEAM, Peer, Stopwatch, TrainingSet
from mlcbench.peers.tfidf import WORDS, Vectoriser


def _write_training_file(path: Path, x: Any, rows: TrainingSet) -> None:
    """Write the Extreme Classification Repository's format, the only input Omikuji takes."""
    with path.open("w") as file:
        file.write(f"{x.shape[0]} {x.shape[1]} {rows.label_count}\n")
        for labels, (start, end) in zip(rows.labels, pairwise(x.indptr), strict=True):
            entries = zip(x.indices[start:end].tolist(), x.data[start:end].tolist(), strict=True)
            fields = [",".join(map(str, labels)), *(f"{i}:{value:.6g}" for i, value in entries)]
            file.write(" ".join(fields) + "\n")


class Omikuji(Peer):
    """A Parabel tree on TF-IDF of words."""

    def train(self, rows: TrainingSet, stopwatch: Stopwatch) -> None:
        with stopwatch.running():
            self._vectoriser = Vectoriser.fit(rows.texts, WORDS)
            x = self._vectoriser.transform(rows.texts)
        path = self.scratch_folder / "train.txt"
        _write_training_file(path, x, rows)
        del x
        settings = omikuji.Model.default_hyper_param()
        settings.n_trees = 1
        with stopwatch.running():
            self._model = omikuji.Model.train_on_data(str(path), settings, n_threads=1)

    def save(self) -> None:
        self._vectoriser.save(self.model_folder)
        self._model.save(str(self.model_folder / "omikuji"))

    def load(self) -> None:
        self._vectoriser = Vectoriser.load(self.model_folder)
        self._model = omikuji.Model.load(str(self.model_folder / "omikuji"))

    def optimise(self) -> None:
        self._model.densify_weights(max_sparse_density=0.01, n_threads=1)

    def predict(self, texts: list[str]) -> Any:
        # Model.predict sorts, checks and copies each feature in Python, then wakes a pool's
        # thread. To spare Omikuji both costs, call the C function that it wraps, with no pool.
        ffi, predict_row = omikuji.ffi, omikuji.lib.omikuji_predict
        model, pool = self._model._model_ptr, ffi.NULL
        x = self._vectoriser.transform(texts)
        indices = ffi.from_buffer("uint32_t[]", x.indices.astype("uint32"))
        values = ffi.from_buffer("float[]", x.data)
        labels = ffi.new("uint32_t[]", len(texts) * TOP_K)
        scores = ffi.new("float[]", TOP_K)
        counts = []
        for row, (start, end) in enumerate(pairwise(x.indptr.tolist())):
            features = (end - start, indices + start, values + start)
            best = labels + row * TOP_K
            counts.append(predict_row(model, BEAM, *features, TOP_K, best, scores, pool))
        return labels, counts

    def rankings(self, predictions: Any) -> list[list[int]]:
        labels, counts = predictions
        return [list(labels[row * TOP_K : row * TOP_K + n]) for row, n in enumerate(counts)]
