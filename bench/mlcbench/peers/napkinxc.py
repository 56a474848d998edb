"""napkinXC's probabilistic label tree, with one tree."""

from typing import Any

from napkinxc.models import PLT

from mlcbench.metrics import TOP_K
from mlcbench.peers.interface import BEAM, Peer, Stopwatch, TrainingSet
from mlcbench.peers.tfidf import WORDS, Vectoriser


class NapkinXC(Peer):
    """A PLT on TF-IDF of words."""

    def _new_model(self) -> Any:
        # The defaults (logistic loss, exact search, hashed weights) are several times slower.
        return PLT(
            str(self.model_folder / "plt"),
            loss="l2",
            liblinear_c=1,
            tree_search_type="beam",
            beam_search_width=BEAM,
            load_as="sparse",
            threads=1,
            seed=1,
        )

    def train(self, rows: TrainingSet, stopwatch: Stopwatch) -> None:
        with stopwatch.running():
            self._vectoriser = Vectoriser.fit(rows.texts, WORDS)
            self._new_model().fit(self._vectoriser.transform(rows.texts), rows.labels)

    def save(self) -> None:
        # The tree is on disk already: napkinXC writes each node as it is trained.
        self._vectoriser.save(self.model_folder)

    def load(self) -> None:
        self._vectoriser = Vectoriser.load(self.model_folder)
        self._model = self._new_model()
        self._model.load()

    def predict(self, texts: list[str]) -> Any:
        return self._model.predict(self._vectoriser.transform(texts), top_k=TOP_K)

    def rankings(self, predictions: Any) -> list[list[int]]:
        return list(predictions)
