"""The parts of bench/learning. Each draws rows from the table train, and scores on test."""

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

from psycopg import sql

from mlcbench.measuring import timed
from mlcbench.server import Connection

_FIRST_ROWS_A_LABEL, _FIRST_ROWS = 5, 500  # the second where rows have several labels
_GROWTH = 4
_NEW_LABELS, _EXAMPLES_A_LABEL = 7, 10
_TIMED_CALLS, _TIMED_ROWS, _TIMED_ROUNDS, _MANY_EXAMPLES = 300, 2000, 5, 10_000
_RANDOM_ROWS, _BATCH, _BUDGET = 200, 100, 1000
_PLANTED_FRACTION = 0.05

# A seeded order of the rows: place counts among them all, and turn among those with its labels.
_DRAW = """
    CREATE TABLE drawn AS
    SELECT id, body, labels, false AS is_known, row_number() OVER (ORDER BY lot) AS place,
           row_number() OVER (PARTITION BY labels ORDER BY lot) AS turn
    FROM train, md5({} || '/' || id) AS lot ORDER BY lot"""
_KNOWN = "SELECT body, labels FROM drawn WHERE is_known ORDER BY place"
_KNOWN_OR_NOT = "SELECT body, CASE WHEN is_known THEN labels END, id FROM drawn"
_PRECISION = """
    SELECT 100 * avg(coalesce((mlc_predict(body, 1, 'm'))[1] = ANY (labels), false)::int)::float8
    FROM test WHERE NOT labels && %s::text[]"""
# A label is recalled if it is among as many predictions as its row has labels.
_RECALL = """
    SELECT 100 * avg((label = ANY (mlc_predict(body, cardinality(labels), 'm')))::int)::float8
    FROM test, unnest(labels) AS label WHERE label = ANY (%s)"""
# Leaving out a commoner label would take most of the other labels' rows with it.
_MIDDLING_LABELS = """
    SELECT label FROM train, unnest(labels) AS label
    WHERE label IN (SELECT unnest(labels) FROM test)
    GROUP BY label HAVING count(*) BETWEEN 30 AND greatest(200, (SELECT count(*) / 50 FROM train))
    ORDER BY label"""
_EXAMPLES_OF_LABELS = """
    SELECT DISTINCT id FROM unnest(%s::text[]) AS label,
    LATERAL (SELECT id FROM drawn WHERE label = ANY (labels) ORDER BY place LIMIT %s) AS few"""
# Where the rows run out, they come again with a further word.
_LEARN_MANY = """
    SELECT count(*) FROM (
        SELECT mlc_learn('m', body || repeat(' again', round), labels)
        FROM (SELECT body, labels, round FROM drawn, generate_series(0, 9) AS round
              ORDER BY round, place LIMIT %s) AS examples) AS learnt"""
_PREDICT = "SELECT count(mlc_predict(body, 5, 'm')) FROM (TABLE test LIMIT %s) AS some_rows"
_IN_A_LOOP = """
    DO $$ DECLARE r record; BEGIN
        FOR r IN SELECT body, labels FROM drawn WHERE place <= {} LOOP {}; END LOOP;
    END $$"""


class Figure(NamedTuple):
    """The last cells of a row of the table."""

    name: str
    measured: str
    against: str
    outcome: str
    goal: str


@dataclass(frozen=True)
class Trial:
    """One set and one kind of model, which is always named m."""

    connection: Connection
    effort: str
    is_single_label: bool
    seeds: range

    def column(self, query: str, *values: object) -> list[Any]:
        """Return the first column of a query."""
        return [row[0] for row in self.connection.execute(query, values or None)]

    def draw(self, seed: int) -> None:
        """Make the table drawn, in which no row is known."""
        self.connection.execute("DROP TABLE IF EXISTS drawn")
        self.connection.execute(sql.SQL(_DRAW).format(str(seed)))

    def know(self, condition: str, *values: object) -> None:
        """Make these rows the known ones."""
        self.connection.execute(f"UPDATE drawn SET is_known = ({condition})", values or None)

    def train(self) -> None:
        """Train on the known rows, with no earlier version or example."""
        plain = self.effort == "plain"
        options = {} if plain else {"pretrained": "encoder", "effort": self.effort}
        self.column("SELECT mlc_drop(name) FROM mlc_models WHERE name = 'm'")
        self.column("SELECT mlc_train('m', %s, options => %s)", _KNOWN, json.dumps(options))

    def learn(self, condition: str, *values: object) -> None:
        """Give the model these rows one by one, and count them as known."""
        update = f"UPDATE drawn SET is_known = true WHERE NOT is_known AND ({condition})"
        rows = self.connection.execute(f"{update} RETURNING place, body, labels", values).fetchall()
        for _, body, labels in sorted(rows):
            self.column("SELECT mlc_learn('m', %s, %s::text[])", body, labels)

    def precision(self, without: list[str] | None = None) -> float:
        """Return P@1 in percent, on the test rows that have none of some labels."""
        return float(self.column(_PRECISION, without or [])[0])

    def average(self, run: Callable[["Trial", int], tuple[float, ...]]) -> list[float]:
        """Return the means of a run's figures, with a new draw for each seed."""
        runs = []
        for seed in self.seeds:
            self.draw(seed)
            runs.append(run(self, seed))
        return [fmean(figures) for figures in zip(*runs, strict=True)]


def _difference(name: str, measured: float, against: float, goal: str) -> Figure:
    return Figure(name, f"{measured:.1f}", f"{against:.1f}", f"{measured - against:+.1f}", goal)


def _ratio(name: str, measured: float, against: float, goal: str) -> Figure:
    ratio = f"{measured / against:.2f} times" if against else ""
    return Figure(name, f"{measured:.1f}", f"{against:.1f}", ratio, goal)


def _grow(trial: Trial, _seed: int) -> tuple[float, ...]:
    order, first = (
        ("turn", _FIRST_ROWS_A_LABEL) if trial.is_single_label else ("place", _FIRST_ROWS)
    )
    trial.know(f"{order} <= %s", first)
    trial.train()
    before = trial.precision()
    trial.learn(f"{order} <= %s", _GROWTH * first)
    learnt = trial.precision()
    trial.train()
    return before, learnt, trial.precision()


def _examples(trial: Trial) -> Iterator[Figure]:
    before, learnt, retrained = trial.average(_grow)
    yield _difference("P@1 with examples, against none", learnt, before, "")
    yield _difference("P@1 with examples, against retraining", learnt, retrained, "≥ -3")


def _add_labels(trial: Trial, seed: int) -> tuple[float, ...]:
    labels = random.Random(seed).sample(trial.column(_MIDDLING_LABELS), _NEW_LABELS)
    trial.know("NOT labels && %s::text[]", labels)
    trial.train()
    before = trial.precision(without=labels)
    trial.learn("id = ANY (%s)", trial.column(_EXAMPLES_OF_LABELS, labels, _EXAMPLES_A_LABEL))
    after, learnt = trial.precision(without=labels), trial.column(_RECALL, labels)[0]
    trial.train()
    return before, after, learnt, trial.column(_RECALL, labels)[0]


def _labels(trial: Trial) -> Iterator[Figure]:
    before, after, learnt, retrained = trial.average(_add_labels)
    yield _ratio("new labels' recall, against retraining", learnt, retrained, "≥ 0.8")
    yield _difference("other labels' P@1, against before", after, before, "≥ -1")


def _microseconds(count: int, action: Callable[[], object], rounds: int = _TIMED_ROUNDS) -> float:
    return 1e6 * min(timed(action)[0] for _ in range(rounds)) / count


def _write_costs(trial: Trial) -> Iterator[Figure]:
    connection = trial.connection
    query = "SELECT body, labels FROM drawn WHERE place <= %s"
    rows = connection.execute(query, (_TIMED_CALLS,)).fetchall()
    connection.execute(
        "CREATE TABLE inserted (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,"
        " body text, labels text[])"
    )
    insert, learn = "INSERT INTO inserted (body, labels) VALUES ({})", "mlc_learn('m', {})"

    def committed(statement: str) -> float:
        run = partial(connection.execute, statement.format("%s, %s::text[]"))
        return _microseconds(len(rows), lambda: [run(row) for row in rows])

    def in_a_loop(statement: str) -> float:
        loop = _IN_A_LOOP.format(len(rows), statement.format("r.body, r.labels"))
        return _microseconds(len(rows), partial(connection.execute, loop))

    name = "µs for mlc_learn, against INSERT"
    yield _ratio(f"{name}, with commits", committed(f"SELECT {learn}"), committed(insert), "≤ 20")
    yield _ratio(f"{name}, in a loop", in_a_loop(f"PERFORM {learn}"), in_a_loop(insert), "≤ 20")
    connection.execute("DROP TABLE inserted")


def _costs(trial: Trial) -> Iterator[Figure]:
    # An encoder's time would hide all else.
    if trial.effort not in ("plain", "fast"):
        return
    trial.draw(0)
    trial.know("true")
    trial.train()
    count = min(_TIMED_ROWS, trial.column("SELECT count(*) FROM test")[0])
    predict = partial(trial.column, _PREDICT, count)
    without = _microseconds(count, predict)
    yield from _write_costs(trial)
    trial.column(_LEARN_MANY, _MANY_EXAMPLES)
    name = f"µs a prediction with {_MANY_EXAMPLES:,} examples, against none"
    yield _ratio(name, _microseconds(count, predict), without, "≤ 2")


def _label_actively(trial: Trial, _seed: int) -> tuple[float, ...]:
    trial.know("place <= %s", _BUDGET)
    trial.train()
    at_random = trial.precision()
    trial.know("place <= %s", _RANDOM_ROWS)
    trial.train()
    for _ in range(_RANDOM_ROWS, _BUDGET, _BATCH):
        picks = trial.column("SELECT id FROM mlc_review('m', %s, %s)", _KNOWN_OR_NOT, _BATCH)
        trial.know("is_known OR id = ANY (%s)", picks)
        trial.train()
    return trial.precision(), at_random


def _review(trial: Trial) -> Iterator[Figure]:
    reviewed, at_random = trial.average(_label_actively)
    goal = "≥ +5" if trial.is_single_label and trial.effort == "plain" else ""
    yield _difference("P@1 with mlc_review, against random rows", reviewed, at_random, goal)


def plant_errors(
    rows: dict[str, list[str]], fraction: float, seed: int
) -> dict[str, tuple[str, str]]:
    """Return, for that fraction of the rows' ids, one of its labels and another that it lacks."""
    lots = random.Random(seed)
    labels = {label for own in rows.values() for label in own}
    picked = lots.sample(sorted(rows), round(fraction * len(rows)))
    return {
        key: (lots.choice(rows[key]), lots.choice(sorted(labels - set(rows[key]))))
        for key in picked
    }


def _find_errors(trial: Trial, seed: int) -> tuple[float, ...]:
    connection = trial.connection
    rows: dict[str, list[str]] = dict(connection.execute("SELECT id, labels FROM drawn").fetchall())
    planted = plant_errors(rows, _PLANTED_FRACTION, seed)
    connection.execute(
        "UPDATE drawn SET labels = array_replace(labels, taken, given)"
        " FROM unnest(%s::text[], %s::text[], %s::text[]) AS planted (key, taken, given)"
        " WHERE id = key",
        (list(planted), *map(list, zip(*planted.values(), strict=True))),
    )
    # The model only lends its options, so a few rows do.
    trial.know("place <= %s", _RANDOM_ROWS)
    trial.train()
    query = "SELECT body, labels, id FROM drawn ORDER BY place"
    suspects = connection.execute(
        "SELECT id, label FROM mlc_suspects('m', %s, %s)", (query, len(planted))
    )
    return sum(label in planted.get(key, ()) for key, label in suspects), len(planted)


def _suspects(trial: Trial) -> Iterator[Figure]:
    found, planted = trial.average(_find_errors)
    goal = "≥ 0.8" if trial.is_single_label else ""
    yield _ratio("planted errors among as many suspects, against all", found, planted, goal)


PARTS: dict[str, Callable[[Trial], Iterator[Figure]]] = {
    "examples": _examples,
    "labels": _labels,
    "costs": _costs,
    "review": _review,
    "suspects": _suspects,
}
