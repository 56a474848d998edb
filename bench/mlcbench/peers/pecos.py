"""PECOS XR-Linear with its default tree and solver."""

from itertools import pairwise
from typing import Any

import numpy as np
from pecos.xmc import Indexer, LabelEmbeddingFactory
from pecos.xmc.xlinear.model import XLinearModel
from scipy.sparse import csr_matrix

from mlcbench.metrics import TOP_K
from mlcbench.peers.interface import BEAM, Peer, Stopwatch, TrainingSet
from mlcbench.peers.tfidf import WORDS, WORDS_AND_PAIRS, Vectoriser


def _label_matrix(rows: TrainingSet) -> Any:
    columns = [label for labels in rows.labels for label in labels]
    starts = np.cumsum([0, *map(len, rows.labels)])
    ones = np.ones(len(columns), dtype=np.float32)
    return csr_matrix((ones, columns, starts), shape=(len(rows.labels), rows.label_count))


class Pecos(Peer):
    """XR-Linear on words."""

    features = WORDS

    def train(self, rows: TrainingSet, stopwatch: Stopwatch) -> None:
        y = _label_matrix(rows)
        with stopwatch.running():
            self._vectoriser = Vectoriser.fit(rows.texts, self.features)
            x = self._vectoriser.transform(rows.texts)
            # The label embeddings get no name, so that they are freed before the solver runs.
            tree = Indexer.gen(
                LabelEmbeddingFactory.create(y, x, method="pifa", threads=1), threads=1
            )
            self._model = XLinearModel.train(x, y, C=tree, threads=1)

    def save(self) -> None:
        self._vectoriser.save(self.model_folder)
        self._model.save(str(self.model_folder / "xlinear"))

    def load(self) -> None:
        self._vectoriser = Vectoriser.load(self.model_folder)
        self._model = XLinearModel.load(str(self.model_folder / "xlinear"), is_predict_only=True)

    def optimise(self) -> None:
        # The default layout loads sooner, and this one predicts faster.
        self._model = XLinearModel.load(
            str(self.model_folder / "xlinear"),
            is_predict_only=True,
            weight_matrix_type="HASH_CHUNKED",
        )

    def predict(self, texts: list[str]) -> Any:
        x = self._vectoriser.transform(texts)
        return self._model.predict(x, beam_size=BEAM, only_topk=TOP_K, threads=1)

    def rankings(self, predictions: Any) -> list[list[int]]:
        labels, scores = predictions.indices, predictions.data
        return [
            labels[start:end][np.argsort(-scores[start:end], kind="stable")].tolist()
            for start, end in pairwise(predictions.indptr)
        ]


class PecosWithPairs(Pecos):
    """XR-Linear on words and word pairs."""

    features = WORDS_AND_PAIRS
