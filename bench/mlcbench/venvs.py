"""Install pinned packages into virtual environments outside the checkout.

bench/run runs this module to install the driver itself, so it needs only the standard library.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from mlcbench.processes import CHECKOUT, MeasurementError, run_command


def cache_folder() -> Path:
    """Return the folder for what the benchmark installs or generates."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "mlcseq" / "bench"


def pins(requirements: Sequence[str]) -> list[str]:
    """Return the name==version lines of the named files in bench/requirements."""
    files = (CHECKOUT / "bench" / "requirements" / f"{name}.txt" for name in requirements)
    lines = (line for file in files for line in file.read_text().splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def installed_python(requirements: Sequence[str]) -> Path:
    """Return an interpreter that has these requirements, installing them on first use."""
    packages = pins(requirements)
    digest = hashlib.sha256(" ".join([sys.version, *packages]).encode()).hexdigest()[:12]
    folder = cache_folder() / f"{requirements[0]}-{digest}"
    python = folder / "bin" / "python"
    marker = folder / "complete"
    if not marker.exists():
        print(f"Installing {packages[0]} from PyPI into {folder}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        run_command("creating a virtual environment", [sys.executable, "-m", "venv", folder])
        # The pins are complete; following dependencies would fetch gigabytes that go unused.
        pip = ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--no-deps"]
        run_command("installing", [python, *pip, *packages])
        marker.touch()
    return python


if __name__ == "__main__":
    try:
        print(installed_python(sys.argv[1:]))
    except MeasurementError as error:
        sys.exit("\n".join([*getattr(error, "__notes__", []), str(error)]))
