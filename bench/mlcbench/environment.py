"""Describe the hardware and the versions behind a run's figures."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from mlcbench.processes import CHECKOUT, MeasurementError, run_command
from mlcbench.systems import PeerSystem, System
from mlcbench.venvs import pins


def _output(*command: str | Path) -> str:
    try:
        return run_command("asking for a version", command).strip()
    except MeasurementError:
        return "unknown"


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.+)", cpuinfo, re.MULTILINE)
    cores = len(os.sched_getaffinity(0))
    kernels = {"avx512_vnni": "with AVX-512", "avx2": "with AVX2"}
    widest = next((kernels[flag] for flag in kernels if flag in cpuinfo.split()), "without AVX2")
    return f"{name[1] if name else platform.machine()}, {cores} cores, {widest}"


def _pinned(package: str) -> str:
    files = [CHECKOUT / "test/reference/requirements.txt", *CHECKOUT.glob("bench/requirements/*")]
    lines = (line for file in files for line in file.read_text().splitlines())
    return next(line for line in lines if line.startswith(f"{package}=="))


def describe_environment(systems: Sequence[System], packages: Sequence[str]) -> dict[str, str]:
    """Return the facts to print above the tables, by name. The packages are further peers."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    peers = [pins(system.requirements)[0] for system in systems if isinstance(system, PeerSystem)]
    peers += map(_pinned, packages)
    return {
        "processor": _processor(),
        "memory": f"{memory / 2**30:.0f} GiB",
        "system": platform.platform(),
        "load average at the start": f"{os.getloadavg()[0]:.2f}",
        "mlcseq": _output("git", "-C", CHECKOUT, "describe", "--always", "--dirty"),
        "server": _output(os.environ.get("PG_CONFIG", "pg_config"), "--version"),
        "Python": platform.python_version(),
        "peers": ", ".join(dict.fromkeys(peers)).replace("==", " ") or "none",
    }
