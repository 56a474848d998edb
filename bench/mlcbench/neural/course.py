"""What a method's races have at hand, and mlcseq's side of them, which is all through SQL."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from pathlib import Path
from typing import Any

from psycopg import sql

from mlcbench.datasets import Example
from mlcbench.measuring import timed
from mlcbench.neural.race import Attempt
from mlcbench.processes import CHECKOUT, MeasurementError
from mlcbench.server import Connection
from mlcbench.workload import Workload

EPOCHS = 2
"""In an attempt at training. The faster counts, since the first also pays for its memory."""

_FEWEST_ROWS = 4
_TRAIN = "SELECT FROM mlc_train(%s, %s, %s, %s::text, %s::jsonb)"
_EPOCHS = "SELECT metrics -> 'epochs' FROM mlc_models WHERE name = %s"


def default_options(method: str) -> dict[str, Any]:
    """Read a method's defaults from docs/options.md, which a test keeps equal to the code's."""
    page = (CHECKOUT / "docs" / "options.md").read_text()
    cells: list[tuple[str, str]] = []
    # A table's mark names its methods, and each has a column of defaults after "accepts".
    for mark, table in re.findall(r"<!-- table: (.*?) -->(.*?)<!-- end", page, re.DOTALL):
        if method in mark.split():
            rows = [line.split(" | ") for line in table.splitlines() if line.startswith("| `")]
            cells += [(row[0].strip("| `"), row[2 + mark.split().index(method)]) for row in rows]
    if not cells:
        raise MeasurementError(f"docs/options.md has no table for {method}")
    return {name: None if value == "none" else json.loads(value) for name, value in cells}


def fastest_epoch(epochs: Sequence[Mapping[str, float]]) -> float:
    """Return the seconds of the shortest epoch. The metrics count them from training's start."""
    ends = [0, *(epoch["seconds"] for epoch in epochs)]
    # They are rounded to a millisecond.
    return max(min(end - start for start, end in pairwise(ends)), 0.001)


def threads_text(threads: int) -> str:
    """Return the end of a race's title."""
    return "1 thread" if threads == 1 else f"{threads} threads"


@dataclass(frozen=True)
class Course:
    """A data set and a connection to a throwaway server."""

    workload: Workload
    connection: Connection
    scale: float
    trained: Path | None = None
    """A file from bench/experiment --keep, with a model of hia_t5 for this set."""
    _next_number: Callable[[], int] = field(default_factory=lambda: count().__next__)

    def scaled(self, rows: int) -> int:
        """Apply the option --scale to a number of rows."""
        return max(round(rows * self.scale), _FEWEST_ROWS)

    def store(self, examples: Sequence[Example]) -> str:
        """Return the name of a new table with these rows."""
        name = f"rows_{self._next_number()}"
        table = sql.Identifier(name)
        # A scan need not return rows in the order in which they came.
        create = sql.SQL("CREATE TABLE {} (line int, body text, labels text[])")
        self.connection.execute(create.format(table))
        with self.connection.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(table)) as copy:
            for line, example in enumerate(examples):
                copy.write_row((line, example.body, list(example.labels)))
        return name

    def train(
        self, method: str, table: str, options: Mapping[str, object], taxonomy: str | None = None
    ) -> str:
        """Return the name of a new model."""
        model = f"model_{self._next_number()}"
        query = f"SELECT body, labels FROM {table} ORDER BY line"
        self.connection.execute(_TRAIN, (model, query, method, taxonomy, json.dumps(options)))
        # Otherwise the server writes this model out during a later measurement.
        self.connection.execute("CHECKPOINT")
        return model

    def training(self, method: str, table: str, options: Mapping[str, object]) -> Attempt:
        """Return an attempt at an epoch over the table. Its output is the last epoch's loss."""
        plain = {**options, "epochs": EPOCHS, "min_steps": 0, "validation": 0}

        def attempt() -> tuple[float, float]:
            model = self.train(method, table, plain)
            epochs = self.connection.execute(_EPOCHS, (model,)).fetchall()[0][0]
            return fastest_epoch(epochs), epochs[-1]["loss"]

        return attempt

    def query(self, statement: str, model: str) -> Attempt:
        """Load the model, and return an attempt at a SELECT of one column from a stored table."""
        self.connection.execute(f"{statement} WHERE line = 0", (model,))
        ordered = f"{statement} ORDER BY line"

        def attempt() -> tuple[float, list[Any]]:
            # execute returns once every row has reached libpq, and makes no Python object of any.
            seconds, rows = timed(lambda: self.connection.execute(ordered, (model,)))
            return seconds, [value for (value,) in rows]

        return attempt
