"""mlc_evaluate and mlc_evaluate_labels, against scikit-learn and napkinXC."""

import json
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy
import psycopg
import pytest
from napkinxc import metrics as napkinxc
from sklearn import metrics as sklearn
from sklearn.calibration import calibration_curve
from sklearn.preprocessing import MultiLabelBinarizer

Connection = psycopg.Connection[tuple[Any, ...]]
Rows = list[list[int]]

LEARNT_LABELS = 60
ALL_LABELS = 63
RANKS = [1, 3, 5, 10]
TEST_QUERY = "SELECT body, labels FROM test"


def parent_of(label: int) -> int:
    return ALL_LABELS + label % 7


def load_rows(connection: Connection, table: str, count: int, label_count: int) -> Rows:
    """Make noisy rows with a long tail of labels. Some have no label, and some no known word."""
    chooser = random.Random(table)
    weights = [1 / (label + 1) for label in range(label_count)]
    rows = []
    connection.execute(f"CREATE TEMPORARY TABLE {table} (id int, body text, labels int[])")
    with connection.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for row in range(count):
            labels = sorted({*chooser.choices(range(label_count), weights, k=chooser.randrange(6))})
            topics = [*labels, *labels, *chooser.choices(range(label_count), k=4)]
            words = [
                f"w{topic}x{chooser.randrange(4)}" for topic in topics if chooser.random() < 0.6
            ]
            copy.write_row((row, " ".join(words) or f"{table}{row}", labels))
            rows.append(labels)
    return rows


@dataclass(frozen=True)
class Results:
    """The truth, the model's answers, and mlcseq's own figures for them."""

    learnt: Rows
    truth: Rows
    rankings: Rows
    scores: list[list[float]]
    tags: Rows
    metrics: dict[str, float]
    by_label: dict[int, list[float | None]]


@pytest.fixture(scope="module")
def connection() -> Iterator[Connection]:
    """Connect to the server that the PG variables name. Nothing is committed."""
    with psycopg.connect() as opened, opened.transaction(force_rollback=True):
        opened.execute("CREATE EXTENSION mlcseq")
        yield opened


@pytest.fixture(scope="module")
def results(connection: Connection) -> Results:
    learnt = load_rows(connection, "train", 3000, LEARNT_LABELS)
    truth = load_rows(connection, "test", 1000, ALL_LABELS)
    edges = ", ".join(f"('{label}', '{parent_of(label)}')" for label in range(LEARNT_LABELS))
    connection.execute(
        "SELECT * FROM mlc_train('m', 'SELECT body, labels FROM train', taxonomy => %s::text)",
        (f"SELECT * FROM (VALUES {edges}) AS edges (label, parent)",),
    )
    answers = connection.execute(
        """
        SELECT mlc_predict(body, %s)::int[], ARRAY(SELECT score FROM mlc_scores(body, 5)),
               mlc_tags(body)::int[]
        FROM test ORDER BY id
        """,
        (max(RANKS),),
    )
    rankings, scores, tags = map(list, zip(*answers, strict=True))
    metrics = connection.execute(
        "SELECT * FROM mlc_evaluate('m', %s, %s::jsonb)", (TEST_QUERY, json.dumps({"k": RANKS}))
    ).fetchall()
    labels = connection.execute("SELECT * FROM mlc_evaluate_labels('m', %s)", (TEST_QUERY,))
    by_label = {int(label): figures for label, *figures in labels}
    return Results(learnt, truth, rankings, scores, tags, dict(metrics), by_label)


def labels_in(*tables: Rows) -> list[int]:
    return sorted({label for rows in tables for row in rows for label in row})


def indicators(labels: list[int], *tables: Rows) -> list[Any]:
    return [MultiLabelBinarizer(classes=labels).fit_transform(rows) for rows in tables]


def exactly(expected: object) -> object:
    return pytest.approx(expected, abs=1e-9, nan_ok=True)


def test_the_rows_cover_the_awkward_cases(results: Results) -> None:
    assert [] in results.truth
    assert [] in results.rankings
    assert 0.3 < results.metrics["micro_f1"] < 0.9
    unseen = {*labels_in(results.truth)} - {*labels_in(results.learnt)}
    assert results.metrics["unseen_labels"] == len(unseen) > 0
    assert results.metrics["rows"] == len(results.truth)


@pytest.mark.parametrize("k", RANKS)
def test_ranking_metrics(results: Results, k: int) -> None:
    truth, rankings = results.truth, results.rankings
    [learnt] = indicators(labels_in(results.learnt, truth, rankings), results.learnt)
    gains = napkinxc.Jain_et_al_inverse_propensity(learnt)
    # napkinXC scores a row without labels as 0, where mlcseq leaves it out of recall and nDCG.
    labelled = [row for row in truth if row]
    their_rankings = [ranking for row, ranking in zip(truth, rankings, strict=True) if row]
    expected = {
        "p": napkinxc.precision_at_k(truth, rankings, k),
        "r": napkinxc.recall_at_k(labelled, their_rankings, k),
        "ndcg": napkinxc.ndcg_at_k(labelled, their_rankings, k),
        "psp": napkinxc.psprecision_at_k(labelled, their_rankings, gains, k),
    }
    found = {name: results.metrics[f"{name}@{k}"] for name in expected}
    assert found == exactly({name: values[k - 1] for name, values in expected.items()})


def test_micro_and_macro_averages(results: Results) -> None:
    truth, tags = indicators(labels_in(results.truth, results.tags), results.truth, results.tags)
    micro = sklearn.precision_recall_fscore_support(truth, tags, average="micro")[:3]
    found = [results.metrics[f"micro_{name}"] for name in ("precision", "recall", "f1")]
    assert found == exactly(list(micro))
    assert results.metrics["macro_f1"] == exactly(sklearn.f1_score(truth, tags, average="macro"))


def test_hamming_loss(results: Results) -> None:
    labels = labels_in(results.learnt, results.truth, results.tags)
    expected = sklearn.hamming_loss(*indicators(labels, results.truth, results.tags))
    assert results.metrics["hamming_loss"] == exactly(expected)


def test_hierarchical_f1(results: Results) -> None:
    truth, tags = (
        [[*row, *(parent_of(label) for label in row if label < LEARNT_LABELS)] for row in rows]
        for rows in (results.truth, results.tags)
    )
    expected = sklearn.f1_score(*indicators(labels_in(truth, tags), truth, tags), average="micro")
    assert results.metrics["hierarchical_f1"] == exactly(expected)


def test_calibration_error(results: Results) -> None:
    scores = [score for row in results.scores for score in row]
    rows = zip(results.truth, results.rankings, strict=True)
    hits = [label in truth for truth, ranking in rows for label in ranking[:5]]
    hit_rates, mean_scores = calibration_curve(hits, scores, n_bins=10)
    sizes, _ = numpy.histogram(scores, bins=10, range=(0, 1))
    expected = numpy.average(abs(hit_rates - mean_scores), weights=sizes[sizes > 0])
    assert results.metrics["calibration_error"] == exactly(expected)


def test_each_label(results: Results) -> None:
    labels = labels_in(results.truth, results.tags)
    precision, recall, f1, support = sklearn.precision_recall_fscore_support(
        *indicators(labels, results.truth, results.tags), zero_division=math.nan
    )
    assert sorted(results.by_label) == labels
    for i, label in enumerate(labels):
        found = [math.nan if figure is None else figure for figure in results.by_label[label]]
        assert found == exactly([support[i], precision[i], recall[i], f1[i]])
