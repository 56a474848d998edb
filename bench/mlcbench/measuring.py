"""The rules for time and memory, which are the same for every system."""

import os
import re
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# Noise matters most in short measurements, and repeating long ones would take hours.
REPEAT_BUDGET_SECONDS = 5.0

# A shared machine has slow spells of a second or so, which a few short attempts may never leave.
PREDICTION_WINDOW_SECONDS = 4.0


def timed(action: Callable[[], T]) -> tuple[float, T]:
    """Return the wall-clock seconds that the action takes, and its result."""
    start = time.perf_counter()
    result = action()
    return time.perf_counter() - start, result


def best_of(
    repeats: int, attempt: Callable[[], tuple[float, T]], budget: float = REPEAT_BUDGET_SECONDS
) -> tuple[float, T]:
    """Return the fastest of several attempts, each of which reports its own seconds.

    No attempt starts once the earlier ones have used up the budget.
    """
    best = attempt()
    spent = best[0]
    for _ in range(repeats - 1):
        if spent >= budget:
            break
        latest = attempt()
        spent += latest[0]
        if latest[0] < best[0]:
            best = latest
    return best


def best_prediction(repeats: int, action: Callable[[], T]) -> tuple[float, T]:
    """Time an action over and over for the whole window, unless only one attempt is wanted."""
    attempts = sys.maxsize if repeats > 1 else 1
    return best_of(attempts, lambda: timed(action), PREDICTION_WINDOW_SECONDS)


def _process_bytes(pid: int, file: str, field: str) -> int:
    report = Path(f"/proc/{pid}/{file}").read_text()
    match = re.search(rf"^{field}:\s+(\d+) kB", report, re.MULTILINE)
    if match is None:
        raise OSError(f"process {pid} reports no {field}")
    return int(match[1]) * 1024


def peak_memory(pid: int) -> int:
    """Return the most bytes that the process has had resident."""
    return _process_bytes(pid, "status", "VmHWM")


def proportional_memory(pid: int) -> int:
    """Return the resident bytes, with each shared page divided among the processes that map it."""
    return _process_bytes(pid, "smaps_rollup", "Pss")


def _status_fields(pid: int) -> list[str]:
    """Return the fields of /proc/PID/stat that follow the name, starting with the state."""
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def parent_of(pid: int) -> int:
    """Return the id of the process's parent."""
    return int(_status_fields(pid)[1])


def children_of(pid: int) -> set[int]:
    """Return the ids of the process's children, with those that have ended but are not reaped."""
    children = set()
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            if parent_of(int(entry.name)) == pid:
                children.add(int(entry.name))
    return children


def ended_children_seconds(pid: int) -> float:
    """Return the CPU time, over all threads, of the children that the process has reaped."""
    user, system = _status_fields(pid)[13:15]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def reset_own_peak_memory() -> None:
    """Lower this process's peak to what is resident now."""
    Path("/proc/self/clear_refs").write_text("5")
