"""Measure a peer, with a new process for each training, each load and the predictions."""

import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from mlcbench.measuring import best_of
from mlcbench.metrics import precisions
from mlcbench.peer_input import label_names, write_peer_input
from mlcbench.processes import run_command
from mlcbench.results import Figures
from mlcbench.systems import PeerSystem
from mlcbench.venvs import installed_python
from mlcbench.workload import Workload

# The adapters ask for one thread; these cover the libraries beneath them.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")


def _prepared_input(workload: Workload) -> Path:
    folder = workload.folder / "peer-input"
    if not folder.exists():
        folder.mkdir()
        write_peer_input(folder, workload.train, workload.test)
    return folder


class _Worker:
    """Starts mlcbench.peers.worker in the peer's environment."""

    def __init__(self, system: PeerSystem, workload: Workload, scratch: Path) -> None:
        self.model = scratch / "model"
        self._figures = scratch / "figures.json"
        self._time_limit = workload.time_limit
        self._command: list[str | Path] = [
            installed_python(system.requirements),
            "-m",
            "mlcbench.peers.worker",
            f"--repeats={workload.repeats}",
            f"--input={_prepared_input(workload)}",
            f"--model={self.model}",
            f"--scratch={scratch}",
            f"--figures={self._figures}",
            system.adapter,
        ]

    def run(self, phase: str) -> tuple[float, dict[str, Any]]:
        """Return the seconds that the phase is charged, and all its figures."""
        if phase == "train":
            shutil.rmtree(self.model, ignore_errors=True)
            self.model.mkdir()
        run_command(phase, [*self._command, phase], self._time_limit, os.environ | ONE_THREAD)
        figures = json.loads(self._figures.read_text())
        return figures["seconds"], figures


def measure_peer(system: PeerSystem, workload: Workload) -> Figures:
    """Train, predict and load, in that order, so that loading finds a warm page cache."""
    with tempfile.TemporaryDirectory(dir=workload.folder) as scratch:
        worker = _Worker(system, workload, Path(scratch))
        train_seconds, training = best_of(workload.repeats, lambda: worker.run("train"))
        # Otherwise the kernel writes the model to disk while predictions are being timed.
        os.sync()
        predict_seconds, prediction = worker.run("predict")
        load_seconds, _ = best_of(workload.repeats, lambda: worker.run("load"))
        model_bytes = sum(path.stat().st_size for path in worker.model.rglob("*") if path.is_file())
    names = label_names(workload.train)
    rankings = [[names[number] for number in row] for row in prediction["rankings"]]
    return Figures(
        precision=precisions(rankings, workload.truth),
        train_seconds=train_seconds,
        row_seconds=predict_seconds / len(workload.test),
        model_bytes=model_bytes,
        start_bytes=training["start_bytes"],
        peak_bytes=training["peak_bytes"],
        load_seconds=load_seconds,
    )
