"""A peer's script in a process of its own, which stays up so that its attempts can take turns."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from mlcbench.measure_peer import ONE_THREAD
from mlcbench.neural.race import Attempt
from mlcbench.processes import CHECKOUT, MeasurementError, failure_of, run_command

_REFERENCE = CHECKOUT / "test" / "reference"


def pytorch_python() -> Path:
    """Return the reference checks' interpreter, which saves installing gigabytes a second time."""
    command = [CHECKOUT / "scripts" / "python-tools", _REFERENCE / "requirements.txt"]
    return Path(run_command("installing PyTorch", command).strip()) / "python"


@dataclass(frozen=True)
class Peer:
    """The driver's end of mlcbench.peers.serving."""

    script: str
    process: subprocess.Popen[bytes]
    errors: IO[bytes]
    time_limit: float

    def call(self, function: str, **arguments: object) -> Any:
        """Return the result of one of the script's functions."""
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        try:
            requests.write(json.dumps([function, arguments]).encode() + b"\n")
            requests.flush()
        except BrokenPipeError:
            raise self._failure() from None
        if not select.select([answers], [], [], self.time_limit)[0]:
            raise MeasurementError(f"{self.script} passed the time limit of {self.time_limit:g} s")
        answer = answers.readline()
        if not answer:
            raise self._failure()
        return json.loads(answer)

    def entrant(self, function: str, **arguments: object) -> Attempt:
        """Call a function that prepares an attempt, and return that attempt."""
        name = self.call(function, **arguments)
        return lambda: tuple(self.call(name))

    def _failure(self) -> MeasurementError:
        status = self.process.wait()
        self.errors.seek(0)
        return failure_of(self.script, status, self.errors.read().decode(errors="replace").strip())


@contextmanager
def running_peer(python: Path, script: str, time_limit: float) -> Iterator[Peer]:
    """Start a module such as mlcbench.peers.sgm. It may import the modules of test/reference."""
    path = os.pathsep.join([str(CHECKOUT / "bench"), str(_REFERENCE)])
    with (
        tempfile.TemporaryFile() as errors,
        subprocess.Popen(
            [python, "-m", script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": path},
        ) as process,
    ):
        try:
            yield Peer(script, process, errors, time_limit)
        finally:
            process.kill()
            # Unlike closing the pipes, this passes over a request that a dead peer never took.
            process.communicate()
