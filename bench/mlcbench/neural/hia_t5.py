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
from mlcbench.stored_models import import_checkpoint, import_model
from mlcbench.taxonomy import load_taxonomy
from mlcbench.venvs import installed_python

_CHECKPOINT = "google-t5/t5-small"
_PRECISIONS = {"f32": "float32", "int8": "int8"}

_LESSON_ROWS = 256
_LESSON_WORDS = 12
_GENERATED_ROWS = 12

_LABELS = "SELECT label FROM mlc_labels WHERE name = %s"


def _briefly_trained(course: Course, options: dict[str, Any]) -> dict[str, str]:
    """Return a model for each precision."""
    lessons = [
        replace(row, body=" ".join(WORD.findall(row.body)[:_LESSON_WORDS]))
        for row in spread(course.workload.train, course.scaled(_LESSON_ROWS))
    ]
    table = course.store(lessons)
    taxonomy = load_taxonomy(course.connection, course.workload)
    options = options | {"epochs": 1, "min_steps": 0, "validation": 0}
    return {
        precision: course.train("hia_t5", table, options | {"precision": precision}, taxonomy)
        for precision in _PRECISIONS
    }


def _generation(
    course: Course, peer: Peer, checkpoint: str, title: str, models: dict[str, str]
) -> Heat:
    rows = spread(course.workload.test, course.scaled(_GENERATED_ROWS))
    statement = f"SELECT (SELECT sequence FROM mlc_generate(body, 1, %s)) FROM {course.store(rows)}"
    entrants = {f"mlcseq {it}": course.query(statement, model) for it, model in models.items()}
    # Their time does not depend on their weights, so the peers need no training. They are made to
    # write as many tokens as mlcseq did.
    work = {
        "checkpoint": checkpoint,
        "max_tokens": default_options("hia_t5")["max_tokens"],
        "texts": [row.body for row in rows],
        "lengths": peer.call("measure", checkpoint=checkpoint, outputs=entrants["mlcseq f32"]()[1]),
    }
    entrants["transformers"] = peer.entrant("generation", **work)
    packages = str(next(installed_python(["ctranslate2"]).parents[1].glob("lib/*/site-packages")))
    labels = course.connection.execute(_LABELS, (models["f32"],)).fetchall()
    for precision in models:
        entrants[f"CTranslate2 {precision}"] = peer.entrant(
            "translation",
            packages=packages,
            folder=str(course.workload.folder / f"ctranslate2-{precision}"),
            compute_type=_PRECISIONS[precision],
            labels=[label for (label,) in labels],
            **work,
        )

    def describe(outputs: list[Any]) -> dict[str, float]:
        lengths = peer.call("measure", checkpoint=checkpoint, outputs=outputs)
        return {"tokens a sequence": sum(lengths) / len(lengths)}

    comparisons = [Comparison("mlcseq f32", "transformers")]
    comparisons += [Comparison(f"mlcseq {it}", f"CTranslate2 {it}") for it in models]
    return Heat(f"hia_t5 generation, {title}", len(rows), entrants, comparisons, describe, rounds=3)


def heats(course: Course) -> Generator[Heat, None, None]:
    """The first run downloads the checkpoint."""
    with running_peer(pytorch_python(), "mlcbench.peers.t5", course.workload.time_limit) as peer:
        checkpoint = peer.call("download", name=_CHECKPOINT)
        import_checkpoint(course.connection, "t5-small", Path(checkpoint))
        options = default_options("hia_t5") | {"pretrained": "t5-small"}
        checkpoint = peer.call(
            "thin",
            checkpoint=checkpoint,
            decoder_layers=options["decoder_layers"],
            folder=str(course.workload.folder / "thin"),
        )
        models = _briefly_trained(course, options)
        yield _generation(course, peer, checkpoint, "briefly trained", models)
        if course.trained:
            import_model(course.connection, "trained", course.trained)
            yield _generation(course, peer, checkpoint, "fully trained", {"f32": "trained"})
        yield from fine_tuning_heats(course, peer, "hia_t5", checkpoint, options)
