import os
import subprocess
import sys

import pytest

from mlcbench.measuring import (
    REPEAT_BUDGET_SECONDS,
    best_of,
    children_of,
    ended_children_seconds,
    parent_of,
)
from mlcbench.processes import MeasurementError, run_command


def test_the_fastest_of_the_allowed_attempts_counts() -> None:
    attempts = iter([(0.3, "cold"), (0.1, "best"), (0.2, "noisy"), (0.01, "one too many")])
    assert best_of(3, lambda: next(attempts)) == (0.1, "best")


def test_a_long_attempt_is_not_repeated() -> None:
    attempts = iter([(REPEAT_BUDGET_SECONDS, "long"), (0.1, "second")])
    assert best_of(5, lambda: next(attempts))[1] == "long"


def test_a_failure_gives_its_last_line() -> None:
    with pytest.raises(MeasurementError, match="train failed: ValueError: no rows"):
        run_command("train", [sys.executable, "-c", "raise ValueError('no rows')"])


def test_the_time_limit_is_reported() -> None:
    with pytest.raises(MeasurementError, match=r"train passed the time limit of 0\.1 s"):
        run_command("train", [sys.executable, "-c", "import time; time.sleep(60)"], 0.1)


def test_a_childs_cpu_time_counts_once_it_has_ended() -> None:
    assert parent_of(os.getpid()) == os.getppid()
    subprocess.run([sys.executable, "-c", "sum(range(10**7))"], check=True)
    times = os.times()
    expected = times.children_user + times.children_system
    assert ended_children_seconds(os.getpid()) == pytest.approx(expected)
    assert expected > 0


def test_a_child_is_listed_until_it_is_reaped() -> None:
    child = subprocess.Popen([sys.executable, "-c", ""])
    os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
    assert child.pid in children_of(os.getpid())
    child.wait()
    assert child.pid not in children_of(os.getpid())
