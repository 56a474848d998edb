"""The Python peers of bench/meaning. They are slow, so their answers are kept for later runs."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from mlcbench.datasets import Example
from mlcbench.meaning_figures import Answers
from mlcbench.neural.peer import Peer, running_peer
from mlcbench.neural.race import Attempt
from mlcbench.venvs import cache_folder, installed_python, pins

TIME_LIMIT_SECONDS = 7200
# The library's default is thousands of steps at 2e-5, which takes hours on one core.
_SETFIT = {"max_steps": 220, "num_iterations": 20, "batch_size": 16, "body_learning_rate": 1e-4}
# A folder does not name its model, so the SHA-256 of its weights finds a published export.
_ONNX_EXPORTS = {
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db": "Xenova/all-MiniLM-L6-v2"
}
_ONNX_FILES = {
    "logistic": ("f32", "onnx/model.onnx"),
    "logistic-int8": ("int8", "onnx/model_quantized.onnx"),
}
_PYTORCH = ("setfit", "logistic")
_ONNX_RUNTIME = ("onnxruntime", "logistic")


@dataclass(frozen=True)
class PeerProgram:
    """A module of mlcbench.peers, what it needs installed, and its settings."""

    title: str
    module: str
    requirements: tuple[str, ...]
    settings: dict[str, Any]
    checkpoint: Path
    weights: str
    """The SHA-256 of the checkpoint's weights."""

    def answers(self, train: Sequence[Example], test: Sequence[Example]) -> Answers:
        """Train and predict, unless that was done with the same rows, weights and settings."""
        arguments = {
            "texts": [row.body for row in train],
            "labels": [row.labels for row in train],
            "test": [row.body for row in test],
            "settings": self.settings,
        }
        key = json.dumps([self.module, pins(self.requirements), self.weights, arguments])
        path = cache_folder() / "answers" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
        if path.exists():
            return Answers(**json.loads(path.read_text()), kept=True)
        with self._running() as peer:
            result = peer.call("answers", checkpoint=str(self.checkpoint), **arguments)
        path.parent.mkdir(parents=True, exist_ok=True)
        # A run that is interrupted must not leave half a file.
        path.with_suffix(".part").write_text(json.dumps(result))
        path.with_suffix(".part").replace(path)
        return Answers(**result)

    @contextmanager
    def encoding(self, texts: Sequence[str]) -> Iterator[Attempt]:
        """Yield an attempt that embeds the texts one at a time, on one thread."""
        arguments = {"checkpoint": str(self.checkpoint), "settings": self.settings}
        with self._running() as peer:
            yield peer.entrant("embedding", texts=texts, **arguments)

    def _running(self) -> AbstractContextManager[Peer]:
        python = installed_python(self.requirements)
        return running_peer(python, f"mlcbench.peers.{self.module}", TIME_LIMIT_SECONDS)


def peer_programs(checkpoint: Path) -> dict[str, PeerProgram]:
    """Return the peers that can use the checkpoint, by name. Only an ONNX export has int8."""
    with (checkpoint / "model.safetensors").open("rb") as file:
        weights = hashlib.file_digest(file, "sha256").hexdigest()
    program = partial(PeerProgram, checkpoint=checkpoint.resolve(), weights=weights)
    programs = {
        "setfit": program(f"setfit, {_SETFIT['max_steps']} steps", "setfit", _PYTORCH, _SETFIT),
        "logistic": program("logistic, PyTorch f32", "logistic", _PYTORCH, {}),
    }
    if weights in _ONNX_EXPORTS:
        for name, (precision, export) in _ONNX_FILES.items():
            settings = {"repository": _ONNX_EXPORTS[weights], "file": export}
            title = f"logistic, ONNX Runtime {precision}"
            programs[name] = program(title, "logistic", _ONNX_RUNTIME, settings)
    return programs
