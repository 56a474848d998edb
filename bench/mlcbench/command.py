"""Run one of the benchmark's commands, and report its expected failures in a line."""

import signal
import sys
from collections.abc import Callable

import psycopg

from mlcbench.datasets import DataError
from mlcbench.processes import MeasurementError


def run_main(name: str, main: Callable[[], int | None], *others: type[Exception]) -> None:
    """Exit with main's status. SIGTERM acts as Ctrl-C does, so that servers are stopped."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    expected: tuple[type[Exception], ...] = (DataError, MeasurementError, OSError, psycopg.Error)
    expected += others
    try:
        sys.exit(main())
    except expected as error:
        sys.exit(f"bench/{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(f"bench/{name}: interrupted")
