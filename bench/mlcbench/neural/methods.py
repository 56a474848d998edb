"""The neural methods that the benchmark measures."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from mlcbench.neural import hia_t5, sgm, xtransformer
from mlcbench.neural.course import Course
from mlcbench.neural.race import Heat, run_heat
from mlcbench.results import Race
from mlcbench.server import loaded_server, sql_failures
from mlcbench.workload import Workload


@dataclass(frozen=True)
class Method:
    """A method's races, and its peers' packages, whose versions the report gives."""

    heats: Callable[[Course], Generator[Heat, None, None]]
    packages: tuple[str, ...]


METHODS = {
    "sgm": Method(sgm.heats, ("torch",)),
    "xtransformer": Method(
        xtransformer.heats, ("torch", "transformers", "onnxruntime", "tokenizers")
    ),
    "hia_t5": Method(hia_t5.heats, ("torch", "transformers", "ctranslate2")),
}


def measure_method(
    method: Method, workload: Workload, scale: float, trained: Path | None
) -> Iterator[Race]:
    """Yield each race as it ends, so that a failure leaves the earlier ones standing."""
    with (
        sql_failures(workload),
        loaded_server(workload) as server,
        server.connect() as connection,
        closing(method.heats(Course(workload, connection, scale, trained))) as heats,
    ):
        for heat in heats:
            yield run_heat(heat, workload.repeats)
