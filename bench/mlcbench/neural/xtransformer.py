"""X-Transformer with MiniLM: predicting against ONNX Runtime, and fine-tuning against PyTorch."""

import math
from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

from mlcbench.neural.course import Course, default_options
from mlcbench.neural.fine_tuning import fine_tuning_heats
from mlcbench.neural.peer import Peer, pytorch_python, running_peer
from mlcbench.neural.race import Attempt, Comparison, Heat, spread
from mlcbench.stored_models import import_checkpoint
from mlcbench.venvs import installed_python

_CHECKPOINT = "sentence-transformers/all-MiniLM-L6-v2"
_ONNX_EXPORT = "Xenova/all-MiniLM-L6-v2"
_ONNX_FILES = {"f32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
_OPTIONS = {"pretrained": "minilm", "max_tokens": 128}

_LESSON_ROWS = 256
_PREDICTED_ROWS = 50

# The matcher's loss alone, with no pass over the rows before it.
_PLAIN_TUNING = {
    "label_embedding": "pifa",
    "warm_start": False,
    "label_text_weight": 0,
    "batch_size": 16,
}

# mlcseq's precision, and ONNX Runtime's.
_COMPARED_PRECISIONS = (("f32", "f32"), ("int8", "f32"), ("int8", "int8"))
_CALLS = {"mlc_predict": "mlc_predict(body, 5, %s)", "mlc_embed": "mlc_embed(body, %s)"}


def cosine(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the cosine of the angle between two embeddings."""
    product = sum(a * b for a, b in zip(first, second, strict=True))
    return product / (math.hypot(*first) * math.hypot(*second))


def _prediction(course: Course, pytorch: Peer, runtime: Peer, checkpoint: str) -> Heat:
    rows = spread(course.workload.test, course.scaled(_PREDICTED_ROWS))
    table = course.store(rows)
    lessons = course.store(spread(course.workload.train, course.scaled(_LESSON_ROWS)))
    entrants: dict[str, Attempt] = {}
    for precision, file in _ONNX_FILES.items():
        options = _OPTIONS | {"tuned_layers": 0, "precision": precision}
        model = course.train("xtransformer", lessons, options)
        for name, call in _CALLS.items():
            entrants[f"{name} {precision}"] = course.query(f"SELECT {call} FROM {table}", model)
        entrants[f"ONNX Runtime {precision}"] = runtime.entrant(
            "embedding",
            model=pytorch.call("download", name=_ONNX_EXPORT, file=file),
            checkpoint=checkpoint,
            max_tokens=_OPTIONS["max_tokens"],
            texts=[row.body for row in rows],
        )
    _, exact = entrants["ONNX Runtime f32"]()

    def describe(outputs: list[list[Any]]) -> dict[str, float]:
        if not outputs[0] or isinstance(outputs[0][0], str):
            return {}
        return {"least cosine": min(map(cosine, outputs, exact))}

    comparisons = [
        Comparison(f"{name} {ours}", f"ONNX Runtime {theirs}")
        for name in _CALLS
        for ours, theirs in _COMPARED_PRECISIONS
    ]
    return Heat("xtransformer, row by row", len(rows), entrants, comparisons, describe, rounds=5)


def heats(course: Course) -> Generator[Heat, None, None]:
    """The first run downloads the checkpoint and its ONNX export."""
    time_limit = course.workload.time_limit
    with running_peer(pytorch_python(), "mlcbench.peers.fine_tuning", time_limit) as pytorch:
        checkpoint = pytorch.call("download", name=_CHECKPOINT)
        import_checkpoint(course.connection, "minilm", Path(checkpoint))
        python = installed_python(["onnxruntime"])
        with running_peer(python, "mlcbench.peers.onnx_encoder", time_limit) as runtime:
            yield _prediction(course, pytorch, runtime, checkpoint)
        options = default_options("xtransformer") | _OPTIONS | _PLAIN_TUNING
        yield from fine_tuning_heats(course, pytorch, "xtransformer", checkpoint, options)
