"""Train several models on one data set through background jobs, and compare their accuracy.

Run `make stage` first. A valid.tsv[.xz] in the set gives the validation rows.
"""

import argparse
import json
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from psycopg import sql

from mlcbench.command import run_main
from mlcbench.datasets import DataError, DataSet, find_data_sets
from mlcbench.measuring import children_of, ended_children_seconds, parent_of, timed
from mlcbench.metrics import macro_f1, tag_precision_and_recall
from mlcbench.report import table
from mlcbench.server import Connection, load_table, loaded_server
from mlcbench.stored_models import export_model, import_checkpoint, import_model
from mlcbench.taxonomy import load_taxonomy
from mlcbench.workload import Workload

Metrics = dict[str, float | None]

_NO_TIME_LIMIT = 0
_EVALUATE = "SELECT metric, value FROM mlc_evaluate(%s, 'SELECT body, labels FROM test')"
_MODEL = "SELECT method, coalesce(metrics, '{}'), bytes FROM mlc_models WHERE name = %s"
_OTHER_PROCESSES = "SELECT pid FROM pg_stat_activity WHERE backend_type <> 'mlcseq training'"
_GENERATING_METHODS = ("sgm", "hia_t5")
_BEST_SEQUENCES = """
    SELECT best.labels, scored.labels
    FROM {} AS scored LEFT JOIN mlc_generate(body, 1, %s) AS best ON true
"""

# Each figure's heading, the factor that it is shown with, and its decimal places.
_COLUMNS = {
    "p@1": ("P@1", 100, 2),
    "p@5": ("P@5", 100, 2),
    "micro_precision": ("precision", 100, 2),
    "micro_recall": ("recall", 100, 2),
    "micro_f1": ("micro-F1", 100, 2),
    "macro_f1": ("macro-F1", 100, 2),
    "hierarchical_f1": ("hierarchical F1", 100, 2),
    "hamming_loss": ("Hamming loss", 1, 4),
    "training_seconds": ("training s", 1, 0),
    "training_cpu_seconds": ("CPU s", 1, 0),
    "row_seconds": ("ms a row", 1e3, 3),
    "bytes": ("model MB", 1e-6, 1),
}


@dataclass(frozen=True)
class Run:
    """A model to train."""

    name: str
    method: str
    options: dict[str, object]


def parse_run(text: str) -> Run:
    """Read NAME=METHOD, with any options as a JSON object after a colon."""
    name, _, recipe = text.partition("=")
    method, _, options = recipe.partition(":")
    try:
        parsed = json.loads(options or "{}")
    except ValueError:
        parsed = None
    if not name or not method or not isinstance(parsed, dict):
        raise argparse.ArgumentTypeError(f"{text} is not of the form NAME=METHOD[:JSON]")
    return Run(name, method, parsed)


def _named_path(text: str) -> tuple[str, Path]:
    name, _, path = text.partition("=")
    if not name or not path or not Path(path).exists():
        raise argparse.ArgumentTypeError(f"{text} is not NAME=PATH with a path that exists")
    return name, Path(path)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/experiment", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train.tsv[.xz] and test.tsv[.xz]")
    parser.add_argument("runs", nargs="*", type=parse_run, metavar="NAME=METHOD[:JSON]")
    parser.add_argument(
        "--options", type=json.loads, default={}, metavar="JSON", help="under every run's own"
    )
    for flag, value, purpose in (
        ("--checkpoint", "NAME=FOLDER", "import a Hugging Face folder first"),
        ("--model", "NAME=FILE", "import a model that --keep wrote first"),
    ):
        parser.add_argument(
            flag, type=_named_path, action="append", default=[], metavar=value, help=purpose
        )
    parser.add_argument(
        "--evaluate", action="append", default=[], metavar="NAME", help="score such a model too"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="export each model there")
    parser.add_argument("--rows", type=int, help="train on this many rows, chosen by a hash")
    parser.add_argument("--test-rows", type=int, help="likewise for the test rows")
    parser.add_argument("--no-taxonomy", action="store_true", help="leave out the set's taxonomy")
    parser.add_argument(
        "--sequences", action="store_true", help="also score mlc_generate's best sequence"
    )
    parser.add_argument(
        "--on-validation",
        action="store_true",
        help="report training's own figures, from its held-out rows, and read no test row",
    )
    return parser.parse_intermixed_args()


def _sample(connection: Connection, name: str, count: int | None) -> None:
    statement = "DELETE FROM {0} WHERE line IN (SELECT line FROM {0} ORDER BY md5(id) OFFSET %s)"
    if count is not None:
        connection.execute(sql.SQL(statement).format(sql.Identifier(name)), (count,))


def _training_query(connection: Connection, files: DataSet) -> str:
    if not files.valid:
        return "SELECT body, labels FROM train ORDER BY line"
    load_table(connection, "valid", files.valid)
    return """SELECT body, labels, split
              FROM (SELECT *, 'train' AS split FROM train
                    UNION ALL SELECT *, 'validation' FROM valid) AS both_parts
              ORDER BY split, line"""


def _cells(name: str, metrics: Metrics) -> list[str]:
    cells = [name]
    for metric, (_, factor, digits) in _COLUMNS.items():
        value = metrics.get(metric)
        cells.append("" if value is None else f"{value * factor:.{digits}f}")
    print(" | ".join(cells), file=sys.stderr)
    return cells


def _train(
    connection: Connection, run: Run, queries: tuple[str, str | None], args: argparse.Namespace
) -> Metrics:
    options = json.dumps({**args.options, **run.options})
    postmaster = parent_of(connection.info.backend_pid)
    before = ended_children_seconds(postmaster)
    connection.execute(
        "SELECT mlc_train_async(%s, %s, %s, %s::text, %s::jsonb)",
        (run.name, queries[0], run.method, queries[1], options),
    )
    seconds, _ = timed(lambda: connection.execute("CALL mlc_wait(%s)", (run.name,)))
    if args.keep:
        export_model(connection, run.name, args.keep / f"{run.name}.copy")
    # A worker's time is counted once the postmaster has reaped it.
    while children_of(postmaster) - {pid for (pid,) in connection.execute(_OTHER_PROCESSES)}:
        time.sleep(0.05)
    cpu_seconds = ended_children_seconds(postmaster) - before
    return {"training_seconds": seconds, "training_cpu_seconds": cpu_seconds}


def _sequence_metrics(connection: Connection, name: str, rows: str) -> Metrics:
    statement = sql.SQL(_BEST_SEQUENCES).format(sql.Identifier(rows))
    generated = connection.execute(statement, (name,)).fetchall()
    best, truth = [set(row[0] or ()) for row in generated], [set(row[1]) for row in generated]
    tags = [list(labels) for labels in best]
    precision, recall = tag_precision_and_recall(tags, truth)
    errors = sum(len(found ^ true) for found, true in zip(best, truth, strict=True))
    counted = connection.execute("SELECT labels FROM mlc_models WHERE name = %s", (name,))
    return {
        "micro_precision": precision and precision / 100,
        "micro_recall": recall / 100,
        "micro_f1": 1 - errors / sum(map(len, best + truth)),
        "macro_f1": macro_f1(tags, truth) / 100,
        "hamming_loss": errors / (len(truth) * counted.fetchall()[0][0]),
    }


def _test_metrics(connection: Connection, name: str) -> Metrics:
    connection.execute("SELECT mlc_prewarm(%s)", (name,))
    elapsed, found = timed(lambda: connection.execute(_EVALUATE, (name,)))
    evaluated = {row[0]: row[1] for row in found}
    metrics: Metrics = evaluated | {"row_seconds": elapsed / evaluated["rows"]}
    return metrics


def _score(
    connection: Connection, name: str, training: Metrics, args: argparse.Namespace
) -> list[list[str]]:
    method, metrics, size = connection.execute(_MODEL, (name,)).fetchall()[0]
    costs = training | {"bytes": size}
    for epoch in metrics.get("epochs", []):
        print(f"{name}: {json.dumps(epoch)}", file=sys.stderr)
    if args.on_validation:
        rows = [_cells(name, metrics | costs)]
    else:
        rows = [_cells(name, _test_metrics(connection, name) | costs)]
    if args.sequences and method in _GENERATING_METHODS:
        sequences = _sequence_metrics(connection, name, "valid" if args.on_validation else "test")
        rows.append(_cells(f"{name}, best sequence", sequences))
    return rows


def main() -> None:
    """Print a Markdown table. Its rows, and progress, go to standard error as they come."""
    args = _parse_arguments()
    files, *others = find_data_sets(args.data, [])
    if others:
        raise DataError(f"{args.data} holds several sets; name one set's folder")
    if args.sequences and args.on_validation and not files.valid:
        raise DataError("--sequences with --on-validation needs a set that has a valid.tsv")
    rows = []
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(files, [], [], 1, _NO_TIME_LIMIT, Path(folder))
        with loaded_server(workload) as server, server.connect() as connection:
            connection.add_notice_handler(lambda it: print(it.message_primary, file=sys.stderr))
            _sample(connection, "train", args.rows)
            _sample(connection, "test", args.test_rows)
            taxonomy = None if args.no_taxonomy else load_taxonomy(connection, workload)
            queries = (_training_query(connection, files), taxonomy)
            for name, path in args.checkpoint:
                import_checkpoint(connection, name, path)
            for name, path in args.model:
                import_model(connection, name, path)
            for name in args.evaluate:
                rows += _score(connection, name, {}, args)
            for run in args.runs:
                rows += _score(connection, run.name, _train(connection, run, queries, args), args)
    print(table(["model", *(heading for heading, _, _ in _COLUMNS.values())], rows))


if __name__ == "__main__":
    run_main("experiment", main)
