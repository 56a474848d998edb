"""Logistic regression on embeddings, with every setting chosen on the training rows."""

from typing import Any

import numpy
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.metrics import precision_recall_curve
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MultiLabelBinarizer

_VALUES_OF_C = [1, 10, 100, 1000]
_FOLDS = 5
_MAX_ITERATIONS = 1000


def softmax_head() -> Any:
    """Return an unfitted estimator for one label a row, which chooses C by cross-validation."""
    return LogisticRegressionCV(
        Cs=_VALUES_OF_C,
        cv=_FOLDS,
        scoring="accuracy",
        l1_ratios=[0],
        max_iter=_MAX_ITERATIONS,
        use_legacy_attributes=False,
    )


def fit_one_against_rest(embeddings: Any, labels: list[list[str]]) -> tuple[Any, Any, float]:
    """Return a head, its labels and a cut-off. C and the cut-off have the best held-out F1."""
    binarizer = MultiLabelBinarizer()
    truth = binarizer.fit_transform(labels)
    folds = KFold(_FOLDS, shuffle=True, random_state=0)

    def trial(c: float) -> tuple[float, float, Any]:
        head = OneVsRestClassifier(LogisticRegression(C=c, max_iter=_MAX_ITERATIONS))
        scores = cross_val_predict(head, embeddings, truth, cv=folds, method="predict_proba")
        precision, recall, cut_offs = precision_recall_curve(truth.ravel(), scores.ravel())
        f1 = 2 * precision * recall / numpy.maximum(precision + recall, 1e-9)
        return f1.max(), cut_offs[f1.argmax()], head

    _, cut_off, head = max(map(trial, _VALUES_OF_C), key=lambda result: result[0])
    return head.fit(embeddings, truth), binarizer.classes_, cut_off


def as_answers(seconds: float, classes: Any, scores: Any, cut_off: float | None) -> dict[str, Any]:
    """Return the fields of the driver's Answers. With no cut-off, the best label is the one tag."""
    best = classes[scores.argmax(axis=1)]
    tags = best[:, None] if cut_off is None else [classes[row >= cut_off] for row in scores]
    return {
        "seconds": seconds,
        "labels": best.tolist(),
        "scores": scores.max(axis=1).tolist(),
        "tags": [row.tolist() for row in tags],
    }
