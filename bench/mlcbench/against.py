"""Time writes through a tagger with the default model, in this checkout and in another commit."""

import argparse
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import psycopg

from mlcbench.checkouts import build_commit, stage
from mlcbench.datasets import DataError, DataSet, find_data_sets, read_lines
from mlcbench.measuring import timed
from mlcbench.processes import CHECKOUT, MeasurementError
from mlcbench.report import table
from mlcbench.server import Connection, loaded_server
from mlcbench.workload import Workload

_TIME_LIMIT_SECONDS = 3600

# The key is a number of the table's own, since a set's ids need not be unique.
_KEYS = {"no key": "bigserial", "a primary key": "bigserial PRIMARY KEY"}

_COUNT_WRONG = "SELECT count(*) FROM tagged WHERE tags IS DISTINCT FROM mlc_tags(body)"
_COUNT_WORKERS = "SELECT count(*) FROM pg_stat_activity WHERE backend_type LIKE 'mlcseq%'"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/against", description=__doc__)
    parser.add_argument("commit", help="as git names it")
    parser.add_argument("data", type=Path, help="a set's folder, or a folder of sets")
    parser.add_argument("--sets", nargs="+", default=[], metavar="SET", help="default: all")
    parser.add_argument("--repeats", type=int, default=5, help="default: %(default)s")
    return parser.parse_args()


@contextmanager
def _trained(files: DataSet, checkout: Path) -> Iterator[Connection]:
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(files, [], [], 1, _TIME_LIMIT_SECONDS, Path(folder), False, False)
        with loaded_server(workload, checkout=checkout) as server, server.connect() as connection:
            connection.execute("SELECT mlc_train('m', 'SELECT body, labels FROM train')")
            yield connection


def _copy(connection: Connection, rows: bytes) -> None:
    with connection.cursor().copy("COPY tagged (id, body, labels) FROM STDIN") as copy:
        copy.write(rows)


def _copy_seconds(connection: Connection, key: str, rows: bytes) -> float:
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


def _measure_set(files: DataSet, checkouts: list[Path], repeats: int) -> Iterator[list[str]]:
    lines = list(read_lines(files.train))
    rows = b"".join(lines)
    with ExitStack() as stack:
        connections = [stack.enter_context(_trained(files, each)) for each in checkouts]
        for name, key in _KEYS.items():
            print(f"{files.name}: {name}", file=sys.stderr)
            # The two take turns, so that a slow spell of the machine falls on both.
            rounds = [
                [_copy_seconds(connection, key, rows) for connection in connections]
                for _ in range(max(repeats, 1))
            ]
            other, own = (1e6 * min(times) / len(lines) for times in zip(*rounds, strict=True))
            yield [files.name, name, f"{other:.1f}", f"{own:.1f}", f"{own / other:.2f}"]


def main() -> None:
    """Print a Markdown table. Progress goes to standard error."""
    args = _parse_arguments()
    data_sets = find_data_sets(args.data, args.sets)
    stage(CHECKOUT)
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        checkouts = [build_commit(args.commit, Path(folder)), CHECKOUT]
        rows = [row for files in data_sets for row in _measure_set(files, checkouts, args.repeats)]
    print(table(["set", "table with", f"{args.commit} µs a row", "now µs a row", "ratio"], rows))


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        main()
    except (DataError, MeasurementError, OSError, psycopg.Error) as error:
        sys.exit(f"bench/against: {error}")
    except KeyboardInterrupt:
        sys.exit("bench/against: interrupted")
