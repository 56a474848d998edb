"""SGM against its PyTorch twin, in training and in generation, at two sizes."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from mlcbench.datasets import Example
from mlcbench.neural.course import EPOCHS, Course, default_options, threads_text
from mlcbench.neural.peer import Peer, pytorch_python, running_peer
from mlcbench.neural.race import Comparison, Heat, as_rows, even_batches, spread
from mlcbench.peer_input import WORD

_OWN, _OWN_INT8, _TWIN = "mlcseq", "mlcseq int8", "PyTorch"


@dataclass(frozen=True)
class _Size:
    """A size of network, and as much work as it gets through in a few seconds."""

    name: str
    options: dict[str, Any]
    rounds: int
    trained_rows: int
    generated_rows: int
    lesson_rows: int
    """For the models that generate. An untrained one would end every sequence at once."""
    lesson_words: int | None = None


_SIZES = (
    _Size("default sizes", {}, rounds=4, trained_rows=384, generated_rows=200, lesson_rows=2048),
    _Size(
        "the paper's sizes",
        {
            "embedding_size": 512,
            "encoder_size": 256,
            "encoder_layers": 2,
            "decoder_size": 512,
            "decoder_layers": 2,
            "learning_rate": 0.001,
        },
        rounds=2,
        trained_rows=32,
        generated_rows=25,
        lesson_rows=640,
        lesson_words=4,
    ),
)


def _training(course: Course, peer: Peer, size: _Size, options: dict[str, Any]) -> Iterator[Heat]:
    wanted = course.scaled(size.trained_rows)
    batches = even_batches(course.workload.train, wanted, options["batch_size"])
    rows = [row for batch in batches for row in batch]
    table = course.store(rows)
    for threads in (1, 2):
        entrants = {
            _OWN: course.training("sgm", table, options | {"threads": threads}),
            _TWIN: peer.entrant(
                "training",
                options=options | {"epochs": EPOCHS},
                batches=list(map(as_rows, batches)),
                threads=threads,
            ),
        }
        yield Heat(
            f"sgm training, {size.name}, {threads_text(threads)}",
            len(rows),
            entrants,
            [Comparison(_OWN, _TWIN)],
            lambda loss: {"last loss": loss},
            size.rounds,
        )


def _lessons(course: Course, size: _Size, batch_size: int) -> list[list[Example]]:
    rows = spread(course.workload.train, course.scaled(size.lesson_rows))
    if size.lesson_words:
        cut = (" ".join(WORD.findall(row.body)[: size.lesson_words]) for row in rows)
        rows = [replace(row, body=body) for row, body in zip(rows, cut, strict=True)]
    return even_batches(rows, len(rows), batch_size)


def _mean_length(sequences: Sequence[Sequence[str]]) -> dict[str, float]:
    return {"labels a sequence": fmean(map(len, sequences))}


def _generation(course: Course, peer: Peer, size: _Size, options: dict[str, Any]) -> Heat:
    options = options | {"epochs": 1, "min_steps": 0, "validation": 0, "threads": 1}
    lessons = _lessons(course, size, options["batch_size"])
    lesson_table = course.store([row for batch in lessons for row in batch])
    rows = spread(course.workload.test, course.scaled(size.generated_rows))
    statement = f"SELECT g.labels FROM {course.store(rows)}, mlc_generate(body, 1, %s) AS g"
    entrants = {
        name: course.query(
            statement, course.train("sgm", lesson_table, options | {"precision": precision})
        )
        for name, precision in ((_OWN, "f32"), (_OWN_INT8, "int8"))
    }
    entrants[_TWIN] = peer.entrant(
        "generation",
        options=options,
        batches=list(map(as_rows, lessons)),
        texts=[row.body for row in rows],
    )
    return Heat(
        f"sgm generation, {size.name}, beam {options['beam']}",
        len(rows),
        entrants,
        [Comparison(_OWN, _TWIN), Comparison(_OWN_INT8, _TWIN)],
        _mean_length,
        size.rounds + 1,
    )


def heats(course: Course) -> Generator[Heat, None, None]:
    """Both sides are given every option, so they have the same ones."""
    time_limit = course.workload.time_limit
    with running_peer(pytorch_python(), "mlcbench.peers.sgm", time_limit) as peer:
        for size in _SIZES:
            options = default_options("sgm") | size.options
            yield _generation(course, peer, size, options)
            yield from _training(course, peer, size, options)
