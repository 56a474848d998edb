"""Measure what the default model costs a server that tags rows and has many connections."""

import math
from contextlib import ExitStack
from functools import partial

from psycopg import sql

from mlcbench.datasets import read_lines
from mlcbench.measuring import peak_memory, proportional_memory, timed
from mlcbench.metrics import TOP_K
from mlcbench.processes import MeasurementError
from mlcbench.results import Serving
from mlcbench.server import Connection, Server
from mlcbench.workload import Workload

CONNECTIONS = 20
PREDICTIONS = 1_000_000

_ROWS_PER_CONNECTION = 1000

_CREATE_TABLES = f"""
    CREATE TABLE untagged (id text, body text, labels text[], tags text[]);
    CREATE TABLE tagged (LIKE untagged);
    SELECT mlc_auto_tag('tagged', 'body', 'tags', options => '{{"k": {TOP_K}}}');
"""
_PREDICT_COPIED = f"SELECT count(mlc_predict(body, {TOP_K})) FROM untagged"
_COUNT_WRONG = f"""
    SELECT count(*) FROM tagged WHERE tags IS DISTINCT FROM mlc_predict(body, {TOP_K})
"""
_READ_SHARE = "SELECT count(body) FROM test WHERE line %% %s = %s"
_PREDICT_SHARE = f"SELECT count(mlc_predict(body, {TOP_K})) FROM test WHERE line %% %s = %s"
# Mentioning the pass makes the server run the subquery for each one.
_PREDICT_PASSES = f"""
    SELECT sum((SELECT count(mlc_predict(body, {TOP_K})) FROM test WHERE pass > 0))
    FROM generate_series(1, %s) AS pass
"""


def _connect(server: Server) -> Connection:
    """Start a backend without JIT, whose time and memory would count as the model's."""
    connection = server.connect()
    connection.execute("SET jit = off")
    return connection


def _copy(connection: Connection, table: sql.Identifier, rows: bytes) -> None:
    statement = sql.SQL("COPY {} (id, body, labels) FROM STDIN").format(table)
    with connection.cursor().copy(statement) as copy:
        copy.write(rows)


def _copy_afresh(connection: Connection, name: str, rows: bytes) -> float:
    table = sql.Identifier(name)
    connection.execute(sql.SQL("TRUNCATE {}").format(table))
    connection.execute("CHECKPOINT")
    return timed(partial(_copy, connection, table, rows))[0]


def _copy_seconds(server: Server, workload: Workload) -> tuple[float, float, float]:
    """Return the times of a plain COPY, of predicting its rows, and of a COPY that tags them."""
    rows = b"".join(read_lines(workload.files.train))
    with _connect(server) as connection:
        connection.execute(_CREATE_TABLES)
        # The three take turns, so that a slow spell of the machine falls on all of them.
        rounds = [
            (
                _copy_afresh(connection, "untagged", rows),
                timed(partial(connection.execute, _PREDICT_COPIED))[0],
                _copy_afresh(connection, "tagged", rows),
            )
            for _ in range(workload.repeats)
        ]
        plain, predicting, tagging = map(min, zip(*rounds, strict=True))
        if connection.execute(_COUNT_WRONG).fetchall()[0][0]:
            raise MeasurementError("the trigger's tags differ from mlc_predict's")
        connection.execute("DROP TABLE untagged, tagged")
        connection.execute("CHECKPOINT")
    return plain, predicting, tagging


def _connections_bytes(server: Server, workload: Workload) -> int:
    """Return what using the model adds to the memory of all the connections together."""
    shares = max(1, len(workload.test) // _ROWS_PER_CONNECTION)
    with ExitStack() as stack:
        connections = [stack.enter_context(_connect(server)) for _ in range(CONNECTIONS)]

        def total_after(statement: str) -> int:
            for number, connection in enumerate(connections):
                connection.execute(statement, (shares, number % shares))
            return sum(proportional_memory(each.info.backend_pid) for each in connections)

        before = total_after(_READ_SHARE)
        # Prediction alone would leave the pages that no text leads to out of the count.
        for connection in connections:
            connection.execute("SELECT mlc_prewarm(NULL)")
        return total_after(_PREDICT_SHARE) - before


def _growth_bytes(server: Server, workload: Workload) -> int:
    """Return the rise of a backend's peak, which also shows memory that a statement gives back."""
    with _connect(server) as connection:
        connection.execute(_PREDICT_PASSES, (1,))
        before = peak_memory(connection.info.backend_pid)
        connection.execute(_PREDICT_PASSES, (math.ceil(PREDICTIONS / len(workload.test)),))
        return peak_memory(connection.info.backend_pid) - before


def measure_serving(server: Server, workload: Workload) -> Serving:
    """Return the figures. No other backend may have the model open, or it would take a share."""
    connections_bytes = _connections_bytes(server, workload)
    plain, predicting, tagging = _copy_seconds(server, workload)
    return Serving(
        copy_seconds=plain,
        predict_seconds=predicting,
        tagging_copy_seconds=tagging,
        connections_bytes=connections_bytes,
        growth_bytes=_growth_bytes(server, workload),
    )
