"""Compare this checkout with another commit: each method's predictions and speed, or a tagger's.

The exit status is 1 if a prediction differs.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from mlcbench.checkouts import build_commit, stage
from mlcbench.command import run_main
from mlcbench.datasets import DataSet, find_data_sets, read_lines
from mlcbench.measuring import timed
from mlcbench.processes import CHECKOUT, MeasurementError, run_command
from mlcbench.report import table
from mlcbench.server import Connection, loaded_server
from mlcbench.stored_models import import_checkpoint
from mlcbench.taxonomy import load_taxonomy
from mlcbench.workload import Workload

Scores = list[dict[str, float]]
"""Each row's best labels, in order."""

_TIME_LIMIT_SECONDS = 3600

# A model's method, its options, and the rows that it trains on and predicts for.
_BRIEF = {"epochs": 2, "min_steps": 0}
_SMALL_SGM = {"embedding_size": 32, "encoder_size": 32, "decoder_size": 64}
_MODELS: dict[str, tuple[str, dict[str, object], int]] = {
    "linear, fast": ("linear", {"effort": "fast"}, 3000),
    "linear": ("linear", {}, 3000),
    "linear, best": ("linear", {"effort": "best"}, 1000),
    "sgm": ("sgm", {**_BRIEF, **_SMALL_SGM}, 300),
    "xtransformer": ("xtransformer", {**_BRIEF, "pretrained": "bert", "tuned_layers": 1}, 300),
    "hia_t5": ("hia_t5", {**_BRIEF, "pretrained": "t5"}, 100),
}
_SAMPLE = """
    DROP TABLE IF EXISTS learnt, asked;
    CREATE TABLE learnt AS SELECT * FROM train ORDER BY md5(id), line LIMIT {0};
    CREATE TABLE asked AS SELECT * FROM test ORDER BY md5(id), line LIMIT {0}"""
_TRAIN = """
    SELECT mlc_train('m', 'SELECT body, labels FROM learnt ORDER BY line', %s, %s::text, %s::jsonb)
"""
_PREDICT = "SELECT count(mlc_predict(body, 5, 'm')) FROM asked"
_SCORES = """
    SELECT (SELECT coalesce(json_object_agg(label, score), '{}') FROM mlc_scores(body, 5, 'm'))
    FROM asked ORDER BY line"""

# The key is a number of the table's own, since a set's ids need not be unique.
_KEYS = {"no key": "bigserial", "a primary key": "bigserial PRIMARY KEY"}

_COUNT_WRONG = "SELECT count(*) FROM tagged WHERE tags IS DISTINCT FROM mlc_tags(body)"
_COUNT_WORKERS = "SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'mlcseq%'"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/against", description=__doc__)
    parser.add_argument("commit", help="as git names it, or the folder of another checkout")
    parser.add_argument("data", type=Path, help="a set's folder, or a folder of sets")
    parser.add_argument("--sets", nargs="+", default=[], metavar="SET", help="default: all")
    parser.add_argument("--repeats", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--tagger", action="store_true", help="time writes through a tagger")
    return parser.parse_args()


@contextmanager
def _loaded(files: DataSet, checkout: Path) -> Iterator[tuple[Connection, str | None]]:
    """Yield a connection to a server with the set, and the query of its taxonomy."""
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(files, [], [], 1, _TIME_LIMIT_SECONDS, Path(folder))
        with loaded_server(workload, checkout=checkout) as server, server.connect() as connection:
            yield connection, load_taxonomy(connection, workload)


def _best_times(
    connections: Sequence[Connection], repeats: int, attempt: Callable[[Connection], float]
) -> list[float]:
    """The servers take turns, so that a slow spell of the machine falls on both."""
    rounds = [[attempt(connection) for connection in connections] for _ in range(max(repeats, 1))]
    return [min(times) for times in zip(*rounds, strict=True)]


def _statement_seconds(query: str, arguments: Sequence[object], connection: Connection) -> float:
    return timed(lambda: connection.execute(query, arguments))[0]


def differences(other: Scores, own: Scores) -> tuple[int, float]:
    """Return how many rows differ in labels or their order, and the largest change of a score."""
    pairs = list(zip(other, own, strict=True))
    changes = (abs(a[label] - b[label]) for a, b in pairs for label in a.keys() & b.keys())
    return sum(list(a) != list(b) for a, b in pairs), max(changes, default=0)


def _compare_methods(
    connections: Sequence[Connection], taxonomy: str | None, repeats: int
) -> Iterator[list[str]]:
    for connection in connections:
        for name in ("bert", "t5"):
            import_checkpoint(connection, name, CHECKOUT / "build" / "checkpoints" / name)
    for name, (method, options, rows) in _MODELS.items():
        for connection in connections:
            connection.execute(_SAMPLE.format(rows))
        arguments = (method, taxonomy, json.dumps(options | {"seed": 1, "threads": 1}))
        training = _best_times(connections, repeats, partial(_statement_seconds, _TRAIN, arguments))
        other, own = ([scores for (scores,) in it.execute(_SCORES)] for it in connections)
        if not any(own):
            raise MeasurementError(f"{name} gave no label, so there is nothing to compare")
        predicting = _best_times(
            connections, 3 * repeats, partial(_statement_seconds, _PREDICT, ())
        )
        changed, largest = differences(other, own)
        verdict = "differ" if changed or largest else "same"
        ratios = (f"{now / before:.2f}" for before, now in (training, predicting))
        yield [name, verdict, f"{changed} of {len(own)}", f"{largest:.2g}", *ratios]


def _copy(connection: Connection, rows: bytes) -> None:
    with connection.cursor().copy("COPY tagged (id, body, labels) FROM STDIN") as copy:
        copy.write(rows)


def _copy_seconds(key: str, rows: bytes, connection: Connection) -> float:
    connection.execute(f"""
        DROP TABLE IF EXISTS tagged;
        CREATE TABLE tagged (n {key}, id text, body text, labels text[]);
        SELECT mlc_auto_tag('tagged', 'body', 'tags', 'm')""")
    connection.execute("VACUUM")
    connection.execute("CHECKPOINT")
    seconds = timed(partial(_copy, connection, rows))[0]
    if connection.execute(_COUNT_WRONG).fetchall()[0][0]:
        raise MeasurementError("the trigger's tags differ from mlc_tags's")
    # A worker that the commit has started would run during the other server's turn.
    while connection.execute(_COUNT_WORKERS).fetchall()[0][0]:
        connection.execute("SELECT pg_sleep(0.1)")
    return seconds


def _compare_taggers(
    connections: Sequence[Connection], files: DataSet, repeats: int
) -> Iterator[list[str]]:
    lines = list(read_lines(files.train))
    for connection in connections:
        connection.execute("SELECT mlc_train('m', 'SELECT body, labels FROM train')")
    for name, key in _KEYS.items():
        times = _best_times(connections, repeats, partial(_copy_seconds, key, b"".join(lines)))
        other, own = (1e6 * seconds / len(lines) for seconds in times)
        yield [name, f"{other:.1f}", f"{own:.1f}", f"{own / other:.2f}"]


def _compare(files: DataSet, other: Path, args: argparse.Namespace) -> Iterator[list[str]]:
    with _loaded(files, other) as (theirs, _), _loaded(files, CHECKOUT) as (ours, taxonomy):
        for cells in (
            _compare_taggers((theirs, ours), files, args.repeats)
            if args.tagger
            else _compare_methods((theirs, ours), taxonomy, args.repeats)
        ):
            print(files.name, *cells, sep=" | ", file=sys.stderr)
            yield [files.name, *cells]


def main() -> int:
    """Print a Markdown table. Its rows go to standard error as they come."""
    args = _parse_arguments()
    data_sets = find_data_sets(args.data, args.sets)
    stage(CHECKOUT)
    run_command("writing checkpoints", ["make", "-C", CHECKOUT, "checkpoints"])
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        other = Path(args.commit).resolve()
        if (other / "mlcseq.control").is_file():
            stage(other)
        else:
            other = build_commit(args.commit, Path(folder))
        rows = [row for files in data_sets for row in _compare(files, other, args)]
    if args.tagger:
        header = ["table with", f"{args.commit} µs a row", "now µs a row", "ratio"]
    else:
        header = ["model", "predictions", "rows with other labels", "largest score change"]
        header += ["training time, now / before", "prediction time, now / before"]
    print(table(["set", *header], rows, text_columns=2))
    return int(any(row[2] == "differ" for row in rows))


if __name__ == "__main__":
    run_main("against", main)
