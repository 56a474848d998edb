"""PECOS's C++ TF-IDF. Omikuji and napkinXC have no vectoriser, so they use it too."""

from pathlib import Path
from typing import Any

from pecos.utils.featurization.text.vectorizers import Tfidf

WORDS: dict[str, Any] = {"ngram_range": (1, 1)}
# Most pairs occur in one row only, where they cost time and space and predict little.
WORDS_AND_PAIRS: dict[str, Any] = {"ngram_range": (1, 2), "min_df_cnt": 2}


class Vectoriser:
    """Turns rows of words into a SciPy CSR matrix, on one thread."""

    def __init__(self, tfidf: Any) -> None:
        self._tfidf = tfidf

    @classmethod
    def fit(cls, texts: list[str], features: dict[str, Any]) -> "Vectoriser":
        """Learn the vocabulary and its document frequencies."""
        return cls(Tfidf.train(texts, {**features, "sublinear_tf": True, "threads": 1}))

    @classmethod
    def load(cls, model_folder: Path) -> "Vectoriser":
        """Read what save wrote."""
        return cls(Tfidf.load(str(model_folder / "tfidf")))

    def save(self, model_folder: Path) -> None:
        """Write the vocabulary beside the model, whose size it is part of."""
        self._tfidf.save(str(model_folder / "tfidf"))

    def transform(self, texts: list[str]) -> Any:
        """Return a row for each text, with the sorted indices that all three peers need."""
        matrix = self._tfidf.predict(texts, threads=1)
        matrix.sort_indices()
        return matrix
