import json
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from mlcbench.datasets import Example
from mlcbench.environment import describe_environment
from mlcbench.neural.course import default_options, fastest_epoch
from mlcbench.neural.methods import METHODS
from mlcbench.neural.peer import running_peer
from mlcbench.neural.race import Attempt, Comparison, Heat, even_batches, run_heat, spread
from mlcbench.neural.xtransformer import cosine
from mlcbench.processes import MeasurementError
from mlcbench.report import markdown
from mlcbench.results import RunResult, SetResult

PEER = """
import os, signal, time
from mlcbench.peers.serving import serve

def counter(start):
    print("a library's chatter")
    numbers = iter(range(start, 100))
    return lambda: (0.5, next(numbers))

def fail():
    raise ValueError("no such tensor")

def crash():
    os.kill(os.getpid(), signal.SIGKILL)

def hang():
    time.sleep(600)

serve(counter, fail, crash, hang)
"""


def heat(turns: list[str], **seconds: list[float]) -> Heat:
    def entrant(name: str) -> Attempt:
        def attempt() -> tuple[float, int]:
            turns.append(name)
            return seconds[name][turns.count(name) - 1], len(turns)

        return attempt

    entrants = {name: entrant(name) for name in seconds}
    comparisons = [Comparison("ours", "theirs")]
    return Heat("work", 10, entrants, comparisons, lambda turn: {"turn": turn}, rounds=3)


def test_entrants_take_turns_and_the_fastest_attempts_count() -> None:
    turns: list[str] = []
    race = run_heat(heat(turns, ours=[2, 1, 4], theirs=[6, 8, 8]), most_rounds=5)
    assert turns == ["ours", "theirs", "theirs", "ours", "ours", "theirs"]
    assert race.facts == {"ours": {"turn": 5}, "theirs": {"turn": 6}}
    (ratio,) = race.ratios
    assert (ratio.value, ratio.lowest, ratio.highest) == (6, 2, 8)


def test_the_report_gives_each_ratio() -> None:
    race = run_heat(heat([], ours=[2], theirs=[3]), most_rounds=1)
    run = RunResult({}, [SetResult("docs", 1, 1, 1, failures={"sgm": "it fell"}, races=[race])])
    lines = markdown(run).replace("\N{MULTIPLICATION SIGN}", "x").splitlines()
    assert lines[-1] == "| work | ours | theirs | 1.50 to 1.50 | 1.50x |"
    assert "| work; 10 rows | ours | turn 1 | 5.00 | 200 |" in lines
    assert "**sgm was not measured**: it fell" in lines
    assert not any("P@1" in line for line in lines)
    assert json.loads(json.dumps(asdict(run)))["sets"][0]["races"][0]["seconds"]["theirs"] == [3]


def rows_of(*lengths: int) -> list[Example]:
    return [Example("word " * length, ()) for length in lengths]


@pytest.mark.parametrize(
    ("count", "batch_size", "lengths"),
    [
        (4, 2, [[2, 3], [8, 9]]),
        (5, 2, [[2, 3], [8, 9]]),
        (2, 32, [[6, 7]]),
        (99, 4, [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]),
        (99, 99, [list(range(13))]),
    ],
)
def test_batches_are_whole_and_of_even_length(
    count: int, batch_size: int, lengths: list[list[int]]
) -> None:
    examples = rows_of(*(place * 5 % 13 for place in range(13)))
    assert even_batches(examples, count, batch_size) == [rows_of(*batch) for batch in lengths]


def test_rows_come_from_all_over_a_file_and_none_twice() -> None:
    assert spread(rows_of(*range(9)), 3) == rows_of(0, 3, 6)
    assert spread(rows_of(1, 2), 5) == rows_of(1, 2)


def test_an_epoch_is_timed_from_the_end_of_the_one_before() -> None:
    assert fastest_epoch([{"seconds": 3}, {"seconds": 5}, {"seconds": 9}]) == 2
    assert fastest_epoch([{"seconds": 1}, {"seconds": 5}]) == 1
    assert fastest_epoch([{"seconds": 0}]) > 0


def test_cosine() -> None:
    assert cosine([3, 4], [0, 2]) == pytest.approx(0.8)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_has_documented_defaults_and_pinned_peers(method: str) -> None:
    options = default_options(method)
    assert options["precision"] == "int8"
    assert isinstance(options["batch_size"], int)
    assert isinstance(options["learning_rate"] or options["relative_rate"], float)
    packages = METHODS[method].packages
    named = describe_environment([], packages)["peers"].split(", ")
    assert tuple(pin.split()[0] for pin in named) == packages


@pytest.fixture
def script(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> str:
    (tmp_path / "toy_peer.py").write_text(PEER)
    monkeypatch.chdir(tmp_path)
    return "toy_peer"


def test_a_peer_keeps_its_attempts_apart(script: str) -> None:
    with running_peer(Path(sys.executable), script, 60) as peer:
        first, second = peer.entrant("counter", start=1), peer.entrant("counter", start=7)
        assert [first(), second(), first()] == [(0.5, 1), (0.5, 7), (0.5, 2)]
    assert peer.process.returncode is not None


@pytest.mark.parametrize(
    ("function", "time_limit", "reason"),
    [
        ("fail", 60, "toy_peer failed: ValueError: no such tensor"),
        ("crash", 60, "toy_peer failed: Killed"),
        ("hang", 0.1, "toy_peer passed the time limit of 0.1 s"),
    ],
)
def test_a_peer_that_fails_gives_a_reason(
    script: str, function: str, time_limit: float, reason: str
) -> None:
    with (
        pytest.raises(MeasurementError, match=reason),
        running_peer(Path(sys.executable), script, time_limit) as peer,
    ):
        peer.call(function)
    assert peer.process.returncode is not None
