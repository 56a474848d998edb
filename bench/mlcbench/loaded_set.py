"""A connection to a throwaway server with one set, for the benches that need nothing more."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mlcbench.datasets import DataSet
from mlcbench.server import Connection, loaded_server
from mlcbench.stored_models import import_checkpoint
from mlcbench.workload import Workload

_TIME_LIMIT_SECONDS = 7200
_VALIDATE = """
    TRUNCATE test;
    WITH moved AS (DELETE FROM train WHERE md5(id) < '33' RETURNING id, body, labels)
    INSERT INTO test TABLE moved"""


@contextmanager
def loaded_set(
    files: DataSet, checkpoint: Path | None = None, on_validation: bool = False
) -> Iterator[Connection]:
    """The checkpoint is named encoder. On validation, a fifth of train takes the place of test."""
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(files, [], [], 1, _TIME_LIMIT_SECONDS, Path(folder))
        with loaded_server(workload) as server, server.connect() as connection:
            if checkpoint:
                import_checkpoint(connection, "encoder", checkpoint)
            if on_validation:
                connection.execute(_VALIDATE)
            yield connection
