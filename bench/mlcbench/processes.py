"""Run a command, and turn its failure into a reason that fits in a table."""

import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


class MeasurementError(Exception):
    """A system could not be measured. The message is its reason in the report."""


def failure_of(step: str, status: int, errors: str) -> MeasurementError:
    """Describe a process that ended badly. Its errors go in a note."""
    if status < 0:
        cause = signal.strsignal(-status)
    else:
        cause = errors.splitlines()[-1] if errors else f"exit status {status}"
    failure = MeasurementError(f"{step} failed: {cause}")
    failure.add_note(errors)
    return failure


def run_command(
    step: str,
    command: Sequence[str | Path],
    time_limit: float | None = None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """Return the command's output. A failure names the step and carries the errors as a note."""
    try:
        process = subprocess.run(
            command,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=time_limit,
            env=environment,
        )
    except subprocess.TimeoutExpired:
        raise MeasurementError(f"{step} passed the time limit of {time_limit:g} s") from None
    except OSError as error:
        raise MeasurementError(f"{step} failed: {error}") from error
    if process.returncode == 0:
        return process.stdout
    raise failure_of(step, process.returncode, process.stderr.strip() or process.stdout.strip())
