"""A throwaway PostgreSQL server with the staged extension and one data set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psycopg
from psycopg import sql

from mlcbench.datasets import read_lines
from mlcbench.processes import CHECKOUT, MeasurementError, run_command
from mlcbench.workload import Workload

Connection = psycopg.Connection[tuple[Any, ...]]


@dataclass(frozen=True)
class Server:
    """The address that scripts/server printed, by libpq variable."""

    address: dict[str, str]

    def connect(self) -> Connection:
        """Start a backend. Each statement commits, and none is kept prepared."""
        return psycopg.connect(
            host=self.address["PGHOST"],
            port=self.address["PGPORT"],
            user=self.address["PGUSER"],
            dbname=self.address["PGDATABASE"],
            autocommit=True,
            prepare_threshold=None,
        )


def load_table(connection: Connection, name: str, path: Path) -> None:
    """Make a table of a data set's rows."""
    table = sql.Identifier(name)
    # A scan need not return rows in the file's order, so each records its line.
    columns = "id text, body text, labels text[], line bigint GENERATED ALWAYS AS IDENTITY"
    connection.execute(sql.SQL("CREATE TABLE {} ({})").format(table, sql.SQL(columns)))
    statement = sql.SQL("COPY {} (id, body, labels) FROM STDIN").format(table)
    with connection.cursor().copy(statement) as copy:
        for line in read_lines(path):
            copy.write(line)
    connection.execute(sql.SQL("VACUUM (FREEZE, ANALYZE) {}").format(table))


@contextmanager
def loaded_server(
    workload: Workload,
    *further_settings: str,
    checkout: Path = CHECKOUT,
    memory_limit: str | None = "12GB",
) -> Iterator[Server]:
    """Yield a server that has the tables train and test, and remove it afterwards."""
    # Settings meant for the user's own server must not redirect or alter these connections.
    for name in [name for name in os.environ if name.startswith("PG") and name != "PG_CONFIG"]:
        del os.environ[name]
    script = checkout / "scripts" / "server"
    state = workload.folder / "server"
    settings = [
        f"statement_timeout = {round(workload.time_limit * 1000)}",
        "max_parallel_workers_per_gather = 0",
        *([f"mlcseq.max_training_memory = '{memory_limit}'"] if memory_limit else []),
        *further_settings,
    ]
    try:
        exports = run_command("starting the server", [script, "start", state, *settings])
        pairs = (line.removeprefix("export ").partition("=") for line in exports.splitlines())
        server = Server({name: value for name, _, value in pairs})
        with server.connect() as connection:
            connection.execute("CREATE EXTENSION mlcseq")
            load_table(connection, "train", workload.files.train)
            load_table(connection, "test", workload.files.test)
            connection.execute("CHECKPOINT")
        yield server
    finally:
        run_command("stopping the server", [script, "stop", state])


@contextmanager
def sql_failures(workload: Workload) -> Iterator[None]:
    """Turn a failed statement into a reason that fits in a table."""
    try:
        yield
    except psycopg.errors.QueryCanceled as error:
        limit = f"{workload.time_limit:g} s"
        raise MeasurementError(f"a statement passed the time limit of {limit}") from error
    except psycopg.Error as error:
        failure = MeasurementError(f"SQL failed: {str(error).splitlines()[0]}")
        failure.add_note(str(error))
        raise failure from error
