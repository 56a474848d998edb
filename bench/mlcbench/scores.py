"""Measure how well scores and tags hold: from a few rows, on foreign text, and on whole sets."""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mlcbench.checkouts import build_commit, stage
from mlcbench.command import run_main
from mlcbench.datasets import DataSet, find_data_sets, find_file
from mlcbench.measuring import timed
from mlcbench.processes import CHECKOUT
from mlcbench.report import table
from mlcbench.server import Connection, load_table, loaded_server
from mlcbench.taxonomy import load_taxonomy
from mlcbench.workload import Workload

_TIME_LIMIT_SECONDS = 3600
_EXAMPLES = (2, 5, 7, 10, 20, 30)
_ROWS = (50, 100, 200, 500)
_WHOLE_SETS = "debtags debdeps wordnet tib-sid aapd-rebuilt arxiv-hier ohsumed duee-zh"

_HOLD_BACK = """
    TRUNCATE test;
    WITH moved AS (DELETE FROM train WHERE md5(id) < '3' RETURNING *)
    INSERT INTO test (id, body, labels) SELECT id, body, labels FROM moved"""
_PER_LABEL = """
    SELECT body, labels
    FROM (SELECT *, row_number() OVER (PARTITION BY labels ORDER BY md5('e' || id)) AS n
          FROM train) AS numbered
    WHERE n <= {} ORDER BY line"""
_RANDOM = "SELECT body, labels FROM train ORDER BY md5('r' || id), line LIMIT {}"
_ALL = "SELECT body, labels FROM train ORDER BY line"

_TRAIN = "SELECT metrics FROM mlc_train('m', %s, taxonomy => %s, options => %s::jsonb || %s::jsonb)"
_EVALUATE = """
    SELECT metric, value
    FROM mlc_evaluate('m', $$SELECT body, labels FROM test WHERE labels <> '{}'$$)"""
_BEST_LABEL_ERROR = """
    SELECT sum(abs(surplus)) / sum(n)
    FROM (SELECT sum(score - (label = ANY (labels))::int) AS surplus, count(*) AS n
          FROM test, mlc_scores(body, 1, 'm') WHERE labels <> '{}'
          GROUP BY width_bucket(score, 0, 1, 10)) AS bins"""
# Mann and Whitney's statistic, with the mean rank for ties.
_AUROC = """
    SELECT (avg(place) FILTER (WHERE in_scope) - (count(*) FILTER (WHERE in_scope) + 1) / 2.0)
           / nullif(count(*) FILTER (WHERE NOT in_scope), 0)
    FROM (SELECT labels <> '{}' AS in_scope,
                 rank() OVER (ORDER BY score) + (count(*) OVER (PARTITION BY score) - 1) / 2.0
          FROM test, LATERAL (SELECT coalesce(max(score), 0) AS score
                              FROM mlc_scores(body, 1, 'm')) AS best) AS ranked (in_scope, place)"""
_TAGGED = """SELECT avg((mlc_tags(body, 'm', '{{"min_precision": 0.9}}') <> '{{}}')::int) FROM {}"""
# Not by mlc_evaluate, whose choice of rows may differ between commits.
_ACCURACY = """
    SELECT avg(coalesce((mlc_predict(body, 1, 'm'))[1] = ANY (labels), false)::int),
           2.0 * sum(hits) / sum(cardinality(tags) + cardinality(labels))
    FROM test, mlc_tags(body, 'm') AS tags,
         LATERAL (SELECT count(*) AS hits FROM unnest(tags) AS tag WHERE tag = ANY (labels)) AS h"""
_PREDICT = "SELECT count(mlc_predict(body, 5, 'm')) FROM test"


@dataclass(frozen=True)
class Session:
    """A connection to a server that holds one set."""

    connection: Connection
    taxonomy: str | None
    options: str

    def train(self, query: str) -> dict[str, float]:
        """Train the model m on one thread, and return what it reports."""
        arguments = (query, self.taxonomy, '{"threads": 1}', self.options)
        return self.connection.execute(_TRAIN, arguments).fetchall()[0][0] or {}

    def row(self, query: str) -> tuple[float | None, ...]:
        """Return a query's only row."""
        return self.connection.execute(query).fetchall()[0]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/scores", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets")
    for flag, sets, purpose in (
        ("--examples", "banking77 clinc150", "learnt from a few examples of each label"),
        ("--rows", "ohsumed debtags", "learnt from a few random rows"),
        ("--foreign", "debtags ohsumed", "of which the first one's model tags each one's texts"),
        ("--whole", _WHOLE_SETS, "learnt whole, and timed"),
    ):
        help_text = f"sets {purpose}; default: {sets}"
        parser.add_argument(flag, nargs="*", default=sets.split(), metavar="SET", help=help_text)
    parser.add_argument("--against", metavar="COMMIT", help="also measure whole sets with that")
    parser.add_argument("--options", default="{}", metavar="JSON", help="for training")
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    parser.add_argument(
        "--on-validation", action="store_true", help="test on training rows that are held back"
    )
    return parser.parse_args()


@contextmanager
def _session(
    files: DataSet, args: argparse.Namespace, checkout: Path = CHECKOUT
) -> Iterator[Session]:
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(files, [], [], 1, _TIME_LIMIT_SECONDS, Path(folder), False, True)
        with loaded_server(workload, checkout=checkout) as server, server.connect() as connection:
            if args.on_validation:
                connection.execute(_HOLD_BACK)
            yield Session(connection, load_taxonomy(connection, workload), args.options)


def _shown(value: float | None, factor: int = 100, digits: int = 1) -> str:
    return "" if value is None else f"{value * factor:.{digits}f}"


def _noted(cells: list[str]) -> list[str]:
    print(" | ".join(cells), file=sys.stderr)
    return cells


def _measure_sample(session: Session, name: str, size: str, query: str) -> list[str]:
    reported = session.train(query)
    tested = {row[0]: row[1] for row in session.connection.execute(_EVALUATE)}
    shares = (tested["p@1"], tested["micro_f1"], reported.get("micro_f1"))
    others = (tested["calibration_error"], *session.row(_BEST_LABEL_ERROR), *session.row(_AUROC))
    return _noted([name, size, *map(_shown, shares), *(_shown(it, 1, 3) for it in others)])


def _few_examples(files: DataSet, args: argparse.Namespace) -> Iterator[list[str]]:
    with _session(files, args) as session:
        for count in _EXAMPLES:
            query = _PER_LABEL.format(count)
            published = find_file(files.train.parent, f"train{count}")
            if published and not args.on_validation:
                load_table(session.connection, f"train{count}", published)
                query = _ALL.replace("train", f"train{count}")
            yield _measure_sample(session, files.name, f"{count} a label", query)
        yield _measure_sample(session, files.name, "all", _ALL)


def _few_rows(files: DataSet, args: argparse.Namespace) -> Iterator[list[str]]:
    with _session(files, args) as session:
        for count in _ROWS:
            yield _measure_sample(session, files.name, str(count), _RANDOM.format(count))


def _foreign(sets: list[DataSet], args: argparse.Namespace) -> Iterator[list[str]]:
    with _session(sets[0], args) as session:
        session.train(_ALL)
        for number, files in enumerate(sets):
            name = f"texts{number}" if number else "test"
            if number:
                path = files.train if args.on_validation else files.test
                load_table(session.connection, name, path)
            yield _noted(
                [sets[0].name, files.name, *map(_shown, session.row(_TAGGED.format(name)))]
            )


def _whole(
    files: DataSet, checkouts: dict[str, Path], args: argparse.Namespace
) -> Iterator[list[str]]:
    with ExitStack() as stack:
        sessions = [stack.enter_context(_session(files, args, it)) for it in checkouts.values()]
        # They take turns, so that a slow spell of the machine falls on each.
        rounds = range(max(args.repeats, 1))
        training = [[timed(partial(it.train, _ALL))[0] for it in sessions] for _ in rounds]
        accuracy = [it.row(_ACCURACY) for it in sessions]
        calls = [partial(it.row, _PREDICT) for it in sessions]
        predicting = [[timed(call)[0] for call in calls] for _ in rounds for _ in range(3)]
        rows = calls[0]()[0] or 1
        for i, name in enumerate(checkouts):
            seconds = min(times[i] for times in training)
            micros = 1e6 * min(times[i] for times in predicting) / rows
            shares = (_shown(it, digits=2) for it in accuracy[i])
            yield _noted([files.name, name, *shares, f"{seconds:.2f}", f"{micros:.1f}"])


def main() -> None:
    """Print Markdown tables. Their rows go to standard error as they come."""
    args = _parse_arguments()

    def sets(names: list[str]) -> list[DataSet]:
        return find_data_sets(args.data, names) if names else []

    examples, rows, foreign, whole = map(sets, (args.examples, args.rows, args.foreign, args.whole))
    stage(CHECKOUT)
    few = [row for files in examples for row in _few_examples(files, args)]
    few += [row for files in rows for row in _few_rows(files, args)]
    tagged = list(_foreign(foreign, args)) if foreign else []
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        checkouts = {args.against: build_commit(args.against, Path(folder))} if args.against else {}
        large = [row for it in whole for row in _whole(it, checkouts | {"now": CHECKOUT}, args)]
    errors = ["calibration error", "of the best label", "out-of-scope AUROC"]
    for header, found in (
        (["set", "rows", "P@1", "micro-F1", "reported micro-F1", *errors], few),
        (["model of", "texts of", "% tagged at min_precision 0.9"], tagged),
        (["set", "commit", "P@1", "micro-F1", "training s", "µs a row"], large),
    ):
        if found:
            print(table(header, found, text_columns=2), end="\n\n")


if __name__ == "__main__":
    run_main("scores", main)
