"""Measure a row's columns as fields against the same columns joined into one text."""

import argparse
import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean

from psycopg import sql

from mlcbench.checkouts import stage
from mlcbench.command import run_main
from mlcbench.copy_format import parse_row
from mlcbench.datasets import DataError, DataSet, find_data_sets, find_file, read_lines
from mlcbench.loaded_set import loaded_set
from mlcbench.measuring import timed
from mlcbench.metrics import precision_at
from mlcbench.processes import CHECKOUT
from mlcbench.report import table
from mlcbench.server import Connection

_TIMED_ROUNDS, _TIMED_SECONDS = 7, 10
_FORMS = {"joined": "joined text", "fields": "fields"}
_COLUMNS = ["description", "shop_category", "url"]  # those of mwpd
_ROWS = """
    CREATE TABLE {rows} AS
    SELECT concat_ws(chr(10), body, {columns}) AS joined, labels, line,
           jsonb_build_object('name', body) || (to_jsonb(columns) - 'id') AS fields
    FROM {source} LEFT JOIN columns USING (id) ORDER BY md5(id) LIMIT {limit}"""


def weighted_f1(predicted: Sequence[str | None], truth: Sequence[str | None]) -> float:
    """Return the labels' F1 in percent, each weighted by its true rows."""
    given, true = Counter(predicted), Counter(truth)
    hits = Counter(guess for guess, label in zip(predicted, truth, strict=True) if guess == label)
    total = sum(rows * 2 * hits[label] / (rows + given[label]) for label, rows in true.items())
    return 100 * total / len(truth)


def f1_over_levels(
    predicted: Sequence[str | None], truth: Sequence[str], parents: Mapping[str | None, str | None]
) -> float:
    """Return the mean weighted F1 of the labels, their parents, and so on up to the roots."""
    scores: list[float] = []
    guesses: list[str | None] = list(predicted)
    labels: list[str | None] = list(truth)
    while any(labels) and len(scores) <= len(parents):
        scores.append(weighted_f1(guesses, labels))
        guesses = [parents.get(guess) for guess in guesses]
        labels = [parents.get(label) for label in labels]
    return fmean(scores)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/fields", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets")
    parser.add_argument("checkpoint", type=Path, nargs="?", help="a Hugging Face folder")
    parser.add_argument("--set", default="mwpd", help="a set with a file columns.tsv[.xz]")
    parser.add_argument("--columns", nargs="+", default=_COLUMNS, help="their names, after id")
    parser.add_argument("--efforts", nargs="+", default=["balanced", "best"])
    parser.add_argument("--rows", type=int, help="use only this many rows of each file")
    parser.add_argument(
        "--validation", action="store_true", help="score a fifth of train, and leave test unseen"
    )
    return parser.parse_args()


def _load_columns(connection: Connection, files: DataSet, args: argparse.Namespace) -> None:
    path = find_file(files.train.parent, "columns")
    if not path:
        raise DataError(f"{files.name} has no columns.tsv[.xz]")
    names = [sql.Identifier(name) for name in args.columns]
    typed = sql.SQL(", ").join(sql.SQL("{} text").format(name) for name in names)
    connection.execute(sql.SQL("CREATE TABLE columns (id text, {})").format(typed))
    with connection.cursor().copy("COPY columns FROM STDIN") as copy:
        for line in read_lines(path):
            copy.write(line)
    for source in ("train", "test"):
        connection.execute(
            sql.SQL(_ROWS).format(
                rows=sql.Identifier(f"{source}_rows"),
                columns=sql.SQL(", ").join(names),
                source=sql.Identifier(source),
                limit=args.rows,
            )
        )


def _time_forms(connection: Connection) -> dict[str, float]:
    """Return each model's least seconds over the test rows. They take turns, to share any load."""
    times: dict[str, list[float]] = {form: [] for form in _FORMS}
    for _ in range(_TIMED_ROUNDS):
        for form, seconds in times.items():
            query = f"SELECT count(mlc_predict({form}, 5, '{form}')) FROM test_rows"
            seconds.append(timed(partial(connection.execute, query))[0])
        if sum(map(sum, times.values())) > _TIMED_SECONDS:
            break
    return {form: min(seconds) for form, seconds in times.items()}


def _measure(
    connection: Connection, options: Mapping[str, str], parents: Mapping[str | None, str | None]
) -> Iterator[list[str]]:
    trained = {}
    for form in _FORMS:
        connection.execute("SELECT mlc_drop(name) FROM mlc_models WHERE name = %s", (form,))
        query = f"SELECT {form}, labels FROM train_rows ORDER BY line"
        call = "SELECT metrics -> 'fields' FROM mlc_train(%s, %s, options => %s)"
        trained[form] = timed(partial(connection.execute, call, (form, query, json.dumps(options))))
    seconds = _time_forms(connection)
    for form, name in _FORMS.items():
        query = f"SELECT (mlc_predict({form}, 1, '{form}'))[1], labels[1] FROM test_rows"
        predicted, truth = zip(*connection.execute(query), strict=True)
        weights = trained[form][1].fetchall()[0][0] or {}
        yield [
            name,
            ", ".join(f"{key} {weight:g}" for key, weight in weights.items()),
            f"{precision_at(1, [[guess] for guess in predicted], [[one] for one in truth]):.2f}",
            f"{f1_over_levels(predicted, truth, parents):.2f}",
            f"{trained[form][0]:.1f}",
            f"{1e6 * seconds[form] / len(truth):.0f}",
            f"{seconds[form] / seconds['joined']:.2f}",
        ]


def main() -> None:
    """Print a Markdown table. Its rows go to standard error as they come."""
    args = _parse_arguments()
    (files,) = find_data_sets(args.data, [args.set])
    links = map(parse_row, read_lines(files.hierarchy)) if files.hierarchy else []
    parents = {link[0]: link[1] for link in links}
    stage(CHECKOUT)
    rows = []
    with loaded_set(files, args.checkpoint, args.validation) as connection:
        _load_columns(connection, files, args)
        for effort in args.efforts:
            options = {"effort": effort} | ({"pretrained": "encoder"} if args.checkpoint else {})
            for cells in _measure(connection, options, parents):
                rows.append([effort, *cells])
                print(" | ".join(rows[-1]), file=sys.stderr)
    header = ["effort", "text", "weights", "P@1", "F1 over levels", "train s", "µs a row", "ratio"]
    print(table(header, rows, text_columns=3))


if __name__ == "__main__":
    run_main("fields", main, ValueError)
