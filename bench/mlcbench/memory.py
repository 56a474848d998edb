"""Measure training with default settings on a little generated text, and on ten times as much."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from mlcbench.checkouts import stage
from mlcbench.command import run_main
from mlcbench.generated_sets import select_sets
from mlcbench.long_rows import long_rows
from mlcbench.measuring import peak_memory, timed
from mlcbench.processes import CHECKOUT
from mlcbench.report import table
from mlcbench.server import Server, loaded_server
from mlcbench.workload import Workload

_TIME_LIMIT_SECONDS = 7200
_MEGABYTE = 1_000_000
_FACTOR = 10

_TRAIN = """
    SELECT rows, (metrics ->> 'p@1')::float8
    FROM mlc_train(%s, 'SELECT body, labels FROM ' || %s, options => '{"threads": 1}')"""
_TEMPORARY_BYTES = "SELECT temp_bytes FROM pg_stat_database WHERE datname = current_database()"
_HEADINGS = ["MB of text", "rows", "P@1", "s", "µs a row", "ratio", "peak MB", "temporary MB"]


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/memory", description=__doc__)
    parser.add_argument("--megabytes", type=int, default=2000, help="of the larger text")
    parser.add_argument("--labels", type=int, default=100)
    return parser.parse_args()


def _load(server: Server, name: str, megabytes: int, labels: int) -> None:
    with server.connect() as connection:
        connection.execute(f"CREATE UNLOGGED TABLE {name} (body text, labels text[])")
        left = megabytes * _MEGABYTE
        with connection.cursor().copy(f"COPY {name} FROM STDIN") as copy:
            for line in long_rows(labels):
                copy.write(line)
                if (left := left - line.index("\t")) <= 0:
                    break
        connection.execute(f"VACUUM (FREEZE) {name}")
        connection.execute("CHECKPOINT")


def _train(server: Server, name: str) -> tuple[int, float, float, int, int]:
    """Return the rows, the held-out P@1, the seconds, and the peak and temporary bytes."""
    with server.connect() as connection:
        before = connection.execute(_TEMPORARY_BYTES).fetchall()[0][0]
        seconds, result = timed(partial(connection.execute, _TRAIN, (name, name)))
        rows, precision = result.fetchall()[0]
        peak = peak_memory(connection.info.backend_pid)
        connection.execute("SELECT pg_stat_force_next_flush()")
        temporary = connection.execute(_TEMPORARY_BYTES).fetchall()[0][0] - before
    return rows, precision, seconds, peak, temporary


def main() -> None:
    """Print a Markdown table."""
    args = _parse_arguments()
    sizes = {"smaller": args.megabytes // _FACTOR, "larger": args.megabytes}
    stage(CHECKOUT)
    (unused,) = select_sets(None, ["zipf-10k"])
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(unused, [], [], 1, _TIME_LIMIT_SECONDS, Path(folder))
        with loaded_server(workload, memory_limit=None) as server:
            for name, megabytes in sizes.items():
                _load(server, name, megabytes, args.labels)
            results = {megabytes: _train(server, name) for name, megabytes in sizes.items()}
    costs = [seconds / rows for rows, _, seconds, _, _ in results.values()]
    lines = [
        [
            f"{megabytes:,}",
            f"{rows:,}",
            f"{100 * precision:.1f}",
            f"{seconds:.1f}",
            f"{1e6 * seconds / rows:.0f}",
            f"{seconds / rows / costs[0]:.2f}",
            f"{peak / _MEGABYTE:,.0f}",
            f"{temporary / _MEGABYTE:,.0f}",
        ]
        for megabytes, (rows, precision, seconds, peak, temporary) in results.items()
    ]
    print(table(_HEADINGS, lines, text_columns=0))


if __name__ == "__main__":
    run_main("memory", main)
