"""Measure what mlcseq offers beyond a ranking: probabilities, tags, paths and explanations."""

import json
import random
from collections.abc import Collection
from statistics import fmean

from mlcbench.hierarchy import Hierarchy
from mlcbench.metrics import TOP_K, WANTED_PRECISION, tag_precision_and_recall
from mlcbench.peer_input import WORD
from mlcbench.processes import MeasurementError
from mlcbench.results import Explanations, Paths, Trust
from mlcbench.server import Connection
from mlcbench.workload import Workload

_EVALUATE = "SELECT metric, value FROM mlc_evaluate(%s, 'SELECT body, labels FROM test')"
_MAX_PRECISION = "SELECT (metrics->>'max_precision')::float8 FROM mlc_models WHERE name = %s"
_TAGS = "SELECT mlc_tags(body, options => %s::jsonb) FROM test ORDER BY line"
_SCORES = "SELECT label, score FROM mlc_scores(%s::text, %s, options => %s::jsonb)"
_PATHS = f"SELECT path, score FROM mlc_predict_paths(%s::text, {TOP_K})"
_EXPLAIN = "SELECT term FROM mlc_explain(%s::text, %s::text, %s)"

_PATH_ROWS = 300
_COMPARED_LABELS = 20
_EXPLAINED_ROWS = 100
_DELETED_WORDS = 3


def _scores(connection: Connection, body: str, k: int, **options: str) -> dict[str, float]:
    return dict(connection.execute(_SCORES, (body, k, json.dumps(options))).fetchall())


def _sample(connection: Connection, workload: Workload, count: int) -> list[str]:
    """Return the same random test texts on every run, less any that get no label at all."""
    rows = random.Random(0).sample(workload.test, min(count, len(workload.test)))
    bodies = [row.body for row in rows if _scores(connection, row.body, 1)]
    if not bodies:
        raise MeasurementError("no sampled test row was given a label")
    return bodies


def _measure_paths(connection: Connection, workload: Workload) -> Paths | None:
    hierarchy = Hierarchy(connection.execute("SELECT label, parent FROM hierarchy").fetchall())
    if not hierarchy.inner_labels:
        return None
    chooser = random.Random(0)
    valid, full = [], []
    outscoring = 0
    for body in _sample(connection, workload, _PATH_ROWS):
        paths = connection.execute(_PATHS, (body,)).fetchall()
        valid += [hierarchy.is_path(path) for path, _ in paths] or [False]
        outscoring += sum(
            path[: len(stem)] == stem and score > stem_score
            for path, score in paths
            for stem, stem_score in paths
        )
        with_ancestors = _scores(connection, body, _COMPARED_LABELS, ancestors="add")
        outscoring += hierarchy.outscoring_children(with_ancestors)

        top = chooser.choice(hierarchy.inner_labels)
        subtree, labels = hierarchy.subtree(top), set(_scores(connection, body, TOP_K, under=top))
        full.append(labels <= subtree and len(labels) == min(len(subtree), TOP_K))
    return Paths(100 * fmean(valid), outscoring, 100 * fmean(full))


def _words(text: str) -> set[str]:
    return {word.lower() for word in WORD.findall(text)}


def _score_without(connection: Connection, body: str, label: str, words: Collection[str]) -> float:
    rest = WORD.sub(lambda word: " " if word[0].lower() in words else word[0], body)
    return _scores(connection, rest, 1, allow=label).get(label, 0)


def _measure_explanations(connection: Connection, workload: Workload) -> Explanations:
    chooser = random.Random(0)
    named_falls, random_falls = [], []
    for body in _sample(connection, workload, _EXPLAINED_ROWS):
        [label] = _scores(connection, body, 1)
        terms = connection.execute(_EXPLAIN, (body, label, _DELETED_WORDS))
        words = _words(body)
        named = words & _words(" ".join(term for (term,) in terms))
        drawn = chooser.sample(sorted(words), len(named))
        whole = _score_without(connection, body, label, ())
        named_falls.append(whole - _score_without(connection, body, label, named))
        random_falls.append(whole - _score_without(connection, body, label, drawn))
    return Explanations(fmean(named_falls), fmean(random_falls))


def measure_trust(connection: Connection, model: str, workload: Workload) -> Trust:
    """Return the figures of the database's default model, which has this name."""
    metrics: dict[str, float] = dict(connection.execute(_EVALUATE, (model,)).fetchall())
    if None in (metrics["micro_f1"], metrics["ndcg@5"], metrics["calibration_error"]):
        raise MeasurementError("the test rows have no labels, or were given none")
    max_precision = connection.execute(_MAX_PRECISION, (model,)).fetchall()[0][0]
    options = json.dumps({"min_precision": WANTED_PRECISION})
    tags = [labels for (labels,) in connection.execute(_TAGS, (options,))]
    precision, recall = tag_precision_and_recall(tags, workload.truth)
    return Trust(
        micro_f1=100 * metrics["micro_f1"],
        ndcg_at_5=100 * metrics["ndcg@5"],
        calibration_error=metrics["calibration_error"],
        max_precision=None if max_precision is None else 100 * max_precision,
        held_precision=precision,
        held_recall=recall,
        explanations=_measure_explanations(connection, workload),
        paths=_measure_paths(connection, workload),
    )
