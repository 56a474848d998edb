"""A frozen sentence encoder and logistic regression, as a Python user would put them together."""

from typing import Any

from mlcbench.measuring import timed
from mlcbench.peers.embeddings import embedding, kept_embeddings
from mlcbench.peers.logistic_head import as_answers, fit_one_against_rest, softmax_head
from mlcbench.peers.serving import serve


def answers(
    checkpoint: str,
    texts: list[str],
    labels: list[list[str]],
    test: list[str],
    settings: dict[str, str],
) -> dict[str, Any]:
    """Train, and predict the test rows."""
    encoding, rows = kept_embeddings(checkpoint, texts, settings)
    if all(len(row) == 1 for row in labels):
        fitting, head = timed(lambda: softmax_head().fit(rows, [row[0] for row in labels]))
        classes, cut_off = head.classes_, None
    else:
        fitting, fitted = timed(lambda: fit_one_against_rest(rows, labels))
        head, classes, cut_off = fitted
    _, test_rows = kept_embeddings(checkpoint, test, settings)
    return as_answers(encoding + fitting, classes, head.predict_proba(test_rows), cut_off)


if __name__ == "__main__":
    serve(answers, embedding)
