"""Measure each effort of linear with a pretrained model, from a few examples or from all."""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mlcbench.checkouts import stage
from mlcbench.command import run_main
from mlcbench.datasets import DataSet, find_data_sets, find_file
from mlcbench.measuring import timed
from mlcbench.processes import CHECKOUT
from mlcbench.report import table
from mlcbench.server import Connection, load_table, loaded_server
from mlcbench.stored_models import import_checkpoint
from mlcbench.workload import Workload

_TIME_LIMIT_SECONDS = 7200
_TIMED_ROWS = 300
_RUNS = (
    "plain:5 plain:10 plain:all fast:5 fast:10 fast:all fast:5+ fast:10+ "
    "balanced:5 balanced:10 balanced:all best:5+ best:10+ best:all best:names"
)
_TRAIN = "SELECT seconds FROM mlc_train('m', %s, taxonomy => %s, options => %s)"
_NAMES = "SELECT DISTINCT unnest(labels) AS label FROM train"
_UNLABELLED = " UNION ALL SELECT body, NULL FROM train"
# One prediction a row gives every figure. The error is that of the best label's score.
_ANSWER = """
    CREATE OR REPLACE TEMPORARY VIEW answering AS
    SELECT labels <> '{}' AS in_scope, coalesce(label = ANY (labels), false) AS is_right,
           coalesce(score, 0) AS score
    FROM test LEFT JOIN LATERAL mlc_scores(body, 1, 'm') ON true;
    DROP TABLE IF EXISTS answers;
    CREATE TEMPORARY TABLE answers AS TABLE answering"""
_FIGURES = """
    SELECT (SELECT avg(is_right::int) FROM answers WHERE in_scope),
           (SELECT sum(abs(surplus)) / sum(n)
            FROM (SELECT sum(score - is_right::int) AS surplus, count(*) AS n FROM answers
                  WHERE in_scope GROUP BY width_bucket(score, 0, 1, 10)) AS bins),
           (SELECT avg((a.score > b.score)::int + (a.score = b.score)::int / 2.0)
            FROM answers a, answers b WHERE a.in_scope AND NOT b.in_scope)"""
_PREDICT = f"""
    SELECT count(mlc_predict(body, 5, 'm'))
    FROM (SELECT body FROM sample LIMIT {_TIMED_ROWS} OFFSET %s) AS some_rows"""
_SAMPLE = "CREATE TABLE sample AS SELECT body FROM test WHERE labels <> '{}' ORDER BY md5(id)"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/meaning", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets, with train5 and train10")
    parser.add_argument("pretrained", type=Path, help="a Hugging Face folder")
    parser.add_argument("--sets", nargs="+", default=["banking77", "clinc150"], metavar="SET")
    parser.add_argument(
        "--runs",
        nargs="+",
        default=_RUNS.split(),
        metavar="EFFORT:ROWS",
        help="plain has no pretrained model, and + adds the unlabelled rows; default: " + _RUNS,
    )
    return parser.parse_args()


def _query(rows: str) -> str | None:
    if rows == "names":
        return None
    name = "train" if rows == "all" else f"train{int(rows.rstrip('+'))}"
    return f"SELECT body, labels FROM {name}" + (_UNLABELLED if rows.endswith("+") else "")


def _measure(connection: Connection, run: str) -> list[str]:
    effort, rows = run.split(":")
    options = {} if effort == "plain" else {"pretrained": "encoder", "effort": effort}
    arguments = (_query(rows), _NAMES if rows == "names" else None, json.dumps(options))
    seconds = connection.execute(_TRAIN, arguments).fetchall()[0][0]
    connection.execute(_ANSWER)
    right, error, auroc = connection.execute(_FIGURES).fetchall()[0]
    times = [timed(partial(connection.execute, _PREDICT, (i * _TIMED_ROWS,)))[0] for i in range(2)]
    connection.execute("SELECT mlc_drop('m')")
    figures = (f"{100 * right:.1f}", f"{error:.3f}", "" if auroc is None else f"{auroc:.3f}")
    return [effort, rows, *figures, f"{seconds:.1f}", f"{1e6 * min(times) / _TIMED_ROWS:.0f}"]


def _measure_set(files: DataSet, args: argparse.Namespace) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(files, [], [], 1, _TIME_LIMIT_SECONDS, Path(folder), False, True)
        with loaded_server(workload) as server, server.connect() as connection:
            import_checkpoint(connection, "encoder", args.pretrained)
            connection.execute(_SAMPLE)
            for name in ("train5", "train10"):
                if path := find_file(files.train.parent, name):
                    load_table(connection, name, path)
            for run in args.runs:
                cells = [files.name, *_measure(connection, run)]
                print(" | ".join(cells), file=sys.stderr)
                yield cells


def main() -> None:
    """Print a Markdown table. Its rows go to standard error as they come."""
    args = _parse_arguments()
    sets = find_data_sets(args.data, args.sets)
    stage(CHECKOUT)
    header = ["set", "effort", "rows", "P@1", "calibration error", "out-of-scope AUROC"]
    rows = [row for files in sets for row in _measure_set(files, args)]
    print(table([*header, "training s", "µs a row"], rows, text_columns=3))


if __name__ == "__main__":
    run_main("meaning", main, ValueError)
