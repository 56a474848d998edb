"""PAMM-HiA-T5 from t5-small: generating against transformers and CTranslate2, and fine-tuning."""

from collections.abc import Generator
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlcbench.neural.course import Course, default_options
from mlcbench.neural.fine_tuning import fine_tuning_heats
from mlcbench.neural.peer import Peer, pytorch_python, running_peer
from mlcbench.neural.race import Comparison, Heat, spread
from mlcbench.peer_input import WORD
from mlcbench.stored_models import import_checkpoint
from mlcbench.taxonomy import load_taxonomy
from mlcbench.venvs import installed_python

_CHECKPOINT = "google-t5/t5-small"
_PRECISIONS = {"f32": "float32", "int8": "int8"}

_LESSON_ROWS = 256
_LESSON_WORDS = 12
_GENERATED_ROWS = 10

_GENERATION_TARGETS = (
    Comparison("mlcseq f32", "transformers", 4),
    Comparison("mlcseq f32", "CTranslate2 f32", 1),
    Comparison("mlcseq int8", "CTranslate2 int8", 1),
)


def _generation(course: Course, peer: Peer, checkpoint: str, options: dict[str, Any]) -> Heat:
    lessons = [
        replace(row, body=" ".join(WORD.findall(row.body)[:_LESSON_WORDS]))
        for row in spread(course.workload.train, course.scaled(_LESSON_ROWS))
    ]
    lesson_table = course.store(lessons)
    taxonomy = load_taxonomy(course.connection, course.workload)
    rows = spread(course.workload.test, course.scaled(_GENERATED_ROWS))
    statement = f"SELECT (SELECT sequence FROM mlc_generate(body, 1, %s)) FROM {course.store(rows)}"
    options = options | {"epochs": 1, "min_steps": 0, "validation": 0}
    entrants = {
        f"mlcseq {precision}": course.query(
            statement,
            course.train("hia_t5", lesson_table, options | {"precision": precision}, taxonomy),
        )
        for precision in _PRECISIONS
    }
    # Their time does not depend on their weights, so the peers need no training. They are made to
    # write as many tokens as mlcseq did.
    work = {
        "checkpoint": checkpoint,
        "max_tokens": options["max_tokens"],
        "texts": [row.body for row in rows],
        "lengths": peer.call("measure", checkpoint=checkpoint, outputs=entrants["mlcseq f32"]()[1]),
    }
    entrants["transformers"] = peer.entrant("generation", **work)
    packages = str(next(installed_python(["ctranslate2"]).parents[1].glob("lib/*/site-packages")))
    for precision, compute_type in _PRECISIONS.items():
        entrants[f"CTranslate2 {precision}"] = peer.entrant(
            "translation",
            packages=packages,
            folder=str(course.workload.folder / f"ctranslate2-{precision}"),
            compute_type=compute_type,
            **work,
        )

    def describe(outputs: list[Any]) -> dict[str, float]:
        lengths = peer.call("measure", checkpoint=checkpoint, outputs=outputs)
        return {"tokens a sequence": sum(lengths) / len(lengths)}

    title = "hia_t5 generation, row by row"
    return Heat(title, len(rows), entrants, _GENERATION_TARGETS, describe, rounds=3)


def heats(course: Course) -> Generator[Heat, None, None]:
    """The first run downloads the checkpoint."""
    with running_peer(pytorch_python(), "mlcbench.peers.t5", course.workload.time_limit) as peer:
        checkpoint = peer.call("download", name=_CHECKPOINT)
        import_checkpoint(course.connection, "t5-small", Path(checkpoint))
        options = default_options("hia_t5") | {"pretrained": "t5-small"}
        yield _generation(course, peer, checkpoint, options)
        yield from fine_tuning_heats(course, peer, "hia_t5", checkpoint, options)
