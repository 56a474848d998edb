"""Measure mlcseq as a client sees it: whole statements, on a server of their own."""

import json
import uuid
from dataclasses import dataclass
from functools import partial
from statistics import median

from mlcbench.measure_serving import measure_serving
from mlcbench.measure_trust import measure_trust
from mlcbench.measuring import best_of, best_prediction, peak_memory, timed
from mlcbench.metrics import TOP_K, precisions
from mlcbench.processes import MeasurementError
from mlcbench.results import Figures, Scaling
from mlcbench.server import Connection, Server, loaded_server, sql_failures
from mlcbench.systems import ExtensionSystem
from mlcbench.taxonomy import load_taxonomy
from mlcbench.workload import Workload

_TRAIN = """
    SELECT * FROM mlc_train(%s, 'SELECT body, labels FROM train',
                            taxonomy => %s::text, options => %s::jsonb)
"""
_PREDICT = f"SELECT mlc_predict(body, {TOP_K}) FROM test"
_PREDICT_ONE = f"SELECT mlc_predict(%s::text, {TOP_K})"
_MODEL_BYTES = "SELECT bytes FROM mlc_models WHERE name = %s"

# One worker and the leader make two processes, to match the two training threads.
_ALLOW_PARALLEL_PLAN = """
    ALTER TABLE test SET (parallel_workers = 1);
    SET max_parallel_workers_per_gather = 1;
    SET parallel_setup_cost = 0;
    SET parallel_tuple_cost = 0;
"""

_NEW_CONNECTIONS = 15
_EVERY_CORE = 0


@dataclass(frozen=True)
class _Training:
    model: str
    start_bytes: int
    peak_bytes: int


def _train(
    server: Server, system: ExtensionSystem, taxonomy: str | None, threads: int
) -> tuple[float, _Training]:
    """Train a new model in a new backend, whose peak memory is then this training's."""
    model = f"bench-{uuid.uuid4().hex}"
    options = json.dumps({**system.options, "threads": threads})
    with server.connect() as connection:
        backend = connection.info.backend_pid
        start_bytes = peak_memory(backend)
        seconds, _ = timed(lambda: connection.execute(_TRAIN, (model, taxonomy, options)))
        training = _Training(model, start_bytes, peak_memory(backend))
        # Otherwise the server writes this model out during a later measurement.
        connection.execute("CHECKPOINT")
    return seconds, training


def _row_seconds(connection: Connection, workload: Workload) -> float:
    # execute returns once every row has reached libpq, and makes no Python object of any.
    seconds, _ = best_prediction(workload.repeats, lambda: connection.execute(_PREDICT))
    return seconds / len(workload.test)


def _parallel_row_seconds(server: Server, workload: Workload) -> float:
    with server.connect() as connection:
        connection.execute(_ALLOW_PARALLEL_PLAN)
        explain = f"EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) {_PREDICT}"
        plan = connection.execute(explain).fetchall()[0][0][0]["Plan"]
        # A Gather above a bare scan would leave all the predicting to the leader.
        if not plan.get("Workers Launched") or "mlc_predict" not in plan["Plans"][0]["Output"][0]:
            raise MeasurementError("the planner did not give mlc_predict to a parallel worker")
        return _row_seconds(connection, workload)


def _new_connection_seconds(server: Server, workload: Workload) -> tuple[float, float]:
    """Return the median times to connect and to run the first statement, a prediction."""
    connecting, predicting = [], []
    for attempt in range(_NEW_CONNECTIONS):
        body = workload.test[attempt * len(workload.test) // _NEW_CONNECTIONS].body
        seconds, connection = timed(server.connect)
        connecting.append(seconds)
        with connection:
            seconds, _ = timed(partial(connection.execute, _PREDICT_ONE, (body,)))
            predicting.append(seconds)
    return median(connecting), median(predicting)


def _measure(server: Server, system: ExtensionSystem, workload: Workload) -> Figures:
    with server.connect() as connection:
        taxonomy = load_taxonomy(connection, workload) if system.with_trust else None
    train = partial(_train, server, system, taxonomy)
    train_seconds, training = (
        train(_EVERY_CORE) if system.is_slow else best_of(workload.repeats, lambda: train(1))
    )
    with server.connect() as connection:
        connection.execute("SELECT mlc_set_default(%s)", (training.model,))
        model_bytes = connection.execute(_MODEL_BYTES, (training.model,)).fetchall()[0][0]
        seconds, rows = timed(lambda: connection.execute(f"{_PREDICT} ORDER BY line"))
        rankings = [labels for (labels,) in rows]
        row_seconds = (
            seconds / len(rankings) if system.is_slow else _row_seconds(connection, workload)
        )
        connect_seconds, first_prediction_seconds = _new_connection_seconds(server, workload)
        trust = measure_trust(connection, training.model, workload) if system.with_trust else None
    scaling = serving = None
    if system.with_scaling:
        parallel_row_seconds = _parallel_row_seconds(server, workload)
        two_thread_seconds, _ = best_of(workload.repeats, lambda: train(2))
        scaling = Scaling(two_thread_seconds, parallel_row_seconds, connect_seconds)
        if workload.with_serving:
            serving = measure_serving(server, workload)
    return Figures(
        precision=precisions(rankings, workload.truth),
        train_seconds=train_seconds,
        row_seconds=row_seconds,
        model_bytes=int(model_bytes),
        start_bytes=training.start_bytes,
        peak_bytes=training.peak_bytes,
        load_seconds=first_prediction_seconds,
        scaling=scaling,
        serving=serving,
        trust=trust,
    )


def measure_extension(system: ExtensionSystem, workload: Workload) -> Figures:
    """Return mlcseq's figures. The server is gone before the next system starts."""
    with sql_failures(workload), loaded_server(workload) as server:
        return _measure(server, system, workload)
