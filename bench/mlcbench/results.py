"""What a run measures. The JSON file is these classes, field for field."""

from dataclasses import dataclass, field

from mlcbench.systems import PECOS

MEGABYTE = 1e6


@dataclass(frozen=True)
class Scaling:
    """mlcseq beyond one core and one connection."""

    two_thread_train_seconds: float
    parallel_row_seconds: float
    connect_seconds: float


@dataclass(frozen=True)
class Serving:
    """mlcseq behind a trigger, in many connections, and over many predictions."""

    copy_seconds: float
    predict_seconds: float
    tagging_copy_seconds: float
    connections_bytes: int
    """What using the model adds to the proportional set sizes of the connections, summed."""
    growth_bytes: int


@dataclass(frozen=True)
class Paths:
    """Whether answers keep to the hierarchy, on a sample of the test rows."""

    valid_percent: float
    outscoring_children: int
    full_under_percent: float
    """The calls with `under` that gave as many labels as they could, and none from outside."""


@dataclass(frozen=True)
class Explanations:
    """The mean fall in the best label's score once words are deleted, on a sample of the rows."""

    named_fall: float
    random_fall: float


@dataclass(frozen=True)
class Trust:
    """mlcseq beyond a ranking. The numbers are percentages, but for the calibration error."""

    micro_f1: float
    ndcg_at_5: float
    calibration_error: float
    max_precision: float | None
    """What training said it can hold, or None where it could not calibrate."""
    held_precision: float | None
    """Of the tags given with min_precision, or None where there were none."""
    held_recall: float
    explanations: Explanations
    paths: Paths | None


@dataclass(frozen=True)
class Figures:
    """One system on one set."""

    precision: dict[int, float]
    """Percentages, by cut-off."""
    train_seconds: float
    row_seconds: float
    model_bytes: int
    start_bytes: int
    """The part of peak_bytes that was resident before training began."""
    peak_bytes: int
    load_seconds: float
    """For a peer, loading the model; for mlcseq, a new connection's first prediction."""
    scaling: Scaling | None = None
    serving: Serving | None = None
    trust: Trust | None = None


@dataclass(frozen=True)
class Ratio:
    """How many times as fast as a peer mlcseq is, by the fastest attempt of each."""

    own: str
    peer: str
    value: float
    lowest: float
    """Of the ratios within one round, which show the machine's noise."""
    highest: float


@dataclass(frozen=True)
class Race:
    """A neural method and its peers at the same work. The dictionaries go by entrant."""

    title: str
    rows: int
    seconds: dict[str, list[float]]
    """For all the rows, in each round."""
    facts: dict[str, dict[str, float]]
    ratios: list[Ratio]


@dataclass
class SetResult:
    """Every selected system is in either figures or failures, which holds its reason.

    A neural method that fails is in failures too, and keeps the races that it had finished.
    """

    name: str
    train_rows: int
    test_rows: int
    labels: int
    figures: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    races: list[Race] = field(default_factory=list)

    def tried(self, system: str) -> bool:
        """Say whether the system was selected for this set."""
        return system in self.figures or system in self.failures

    def pecos_figures(self) -> list[Figures]:
        """Return PECOS's rows, or none if one failed: a lead over the other would prove nothing."""
        tried = [system.name for system in PECOS if self.tried(system.name)]
        failed = any(name in self.failures for name in tried)
        return [] if failed else [self.figures[name] for name in tried]


@dataclass
class RunResult:
    """The sets' results, and the hardware and versions that gave them."""

    environment: dict[str, str]
    sets: list[SetResult] = field(default_factory=list)
