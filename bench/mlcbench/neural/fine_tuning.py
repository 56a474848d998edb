"""One step of fine-tuning a checkpoint, against PyTorch's."""

from collections.abc import Iterator
from typing import Any

from mlcbench.neural.course import EPOCHS, Course, threads_text
from mlcbench.neural.peer import Peer
from mlcbench.neural.race import Comparison, Heat, as_rows, even_batches

_EVERY_LAYER = 1000
_ROUNDS = 3

# Which is quicker depends on the CPU.
_PYTORCH_PRECISIONS = {"PyTorch f32": False, "PyTorch bf16": True}


def fine_tuning_heats(
    course: Course, pytorch: Peer, method: str, checkpoint: str, defaults: dict[str, Any]
) -> Iterator[Heat]:
    """Race the layers that are tuned by default and then all, on one thread and on two."""
    size = defaults["batch_size"]
    batches = even_batches(course.workload.train, course.scaled(size), size)
    rows = [row for batch in batches for row in batch]
    table = course.store(rows)
    for layers in (defaults["tuned_layers"], _EVERY_LAYER):
        options = defaults | {"tuned_layers": layers}
        what = "every weight" if layers == _EVERY_LAYER else f"the top {layers} layers"
        for threads in (1, 2):
            entrants = {"mlcseq": course.training(method, table, options | {"threads": threads})}
            for name, is_mixed in _PYTORCH_PRECISIONS.items():
                entrants[name] = pytorch.entrant(
                    "training",
                    checkpoint=checkpoint,
                    options=options | {"epochs": EPOCHS, "mixed_precision": is_mixed},
                    batches=list(map(as_rows, batches)),
                    threads=threads,
                )
            yield Heat(
                f"{method} fine-tuning, {what}, {threads_text(threads)}",
                len(rows),
                entrants,
                [Comparison("mlcseq", name) for name in _PYTORCH_PRECISIONS],
                lambda _: {},
                rounds=_ROUNDS,
            )
