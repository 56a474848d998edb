"""Measure prediction that alternates among many small models, against one of them."""

import argparse
from functools import partial
from pathlib import Path

from mlcbench.checkouts import stage
from mlcbench.command import run_main
from mlcbench.datasets import find_data_sets
from mlcbench.loaded_set import loaded_set
from mlcbench.measuring import timed
from mlcbench.processes import CHECKOUT
from mlcbench.report import table
from mlcbench.server import Connection

_ROUNDS = 5
_TIMED_ROWS = 100_000
_LABELS, _ROWS_A_LABEL = 10, 10

_OWN_ROWS = f"""
    CREATE TABLE own AS
    WITH some_labels AS (SELECT DISTINCT labels FROM train WHERE cardinality(labels) = 1)
    SELECT 'tenant' || n AS tenant, body, labels
    FROM generate_series(0, %s - 1) AS n,
    LATERAL (SELECT labels AS own FROM some_labels
             ORDER BY md5(n || labels[1]) LIMIT {_LABELS}) AS own_labels,
    LATERAL (SELECT * FROM train WHERE labels = own
             ORDER BY md5(n || id) LIMIT {_ROWS_A_LABEL}) AS own_rows"""
_TRAIN = "SELECT mlc_train(%s, format('SELECT body, labels FROM own WHERE tenant = %%L', %s::text))"
_TIMED = f"""
    CREATE TABLE timed AS
    SELECT body, 'tenant' || row_number() OVER () %% %s AS tenant
    FROM (SELECT body FROM test, generate_series(1, {_TIMED_ROWS}) AS n
          WHERE n <= {_TIMED_ROWS} / (SELECT count(*) FROM test) + 1
          ORDER BY n, md5(id) LIMIT {_TIMED_ROWS}) AS texts"""


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/tenants", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets")
    parser.add_argument("--set", default="banking77", help="one with one label a row")
    parser.add_argument("--models", type=int, default=1000)
    return parser.parse_args()


def _predict(connection: Connection, model: str) -> float:
    """Return the microseconds a row. The model is an expression in SQL."""
    query = f"SELECT count(mlc_predict(body, 5, {model})) FROM timed"
    return 1e6 * timed(partial(connection.execute, query))[0] / _TIMED_ROWS


def main() -> None:
    """Print a Markdown table."""
    args = _parse_arguments()
    (files,) = find_data_sets(args.data, [args.set])
    stage(CHECKOUT)
    with loaded_set(files) as connection:
        connection.execute("CREATE INDEX ON train (labels)")
        connection.execute(_OWN_ROWS % args.models)
        connection.execute("CREATE INDEX ON own (tenant); ANALYZE own")
        for number in range(args.models):
            connection.execute(_TRAIN, (f"tenant{number}",) * 2)
        connection.execute(_TIMED % args.models)
        first = _predict(connection, "tenant")
        models = ("'tenant0'", "tenant")
        rounds = [[_predict(connection, model) for model in models] for _ in range(_ROUNDS)]
    one, many = map(min, zip(*rounds, strict=True))
    rows = [
        [title, f"{micros:.1f}", f"{micros / one:.2f}"]
        for title, micros in (
            ("one model", one),
            (f"{args.models:,} in turn", many),
            ("the same, with an empty cache", first),
        )
    ]
    print(table(["models", "µs a row", "ratio"], rows, text_columns=1))


if __name__ == "__main__":
    run_main("tenants", main, ValueError)
