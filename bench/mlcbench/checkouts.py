"""Build this checkout, or another commit to measure it against."""

import os
from pathlib import Path

from mlcbench.processes import CHECKOUT, run_command


def stage(checkout: Path) -> None:
    """Build the extension where scripts/server finds it."""
    run_command("building", ["make", "-C", checkout, f"--jobs={os.cpu_count()}", "stage"])


def build_commit(commit: str, folder: Path) -> Path:
    """Return a staged clone in the folder."""
    checkout = folder / "checkout"
    run_command("cloning", ["git", "clone", "--quiet", "--no-checkout", CHECKOUT, checkout])
    run_command("checking out", ["git", "-C", checkout, "checkout", "--quiet", commit, "--"])
    stage(checkout)
    return checkout
