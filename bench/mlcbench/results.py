"""What a run measures. The JSON file is these classes, field for field."""

from dataclasses import dataclass, field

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
class Figures:
    """One system on one set, on one thread."""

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


@dataclass
class SetResult:
    """Every selected system is in either figures or failures, which holds its reason."""

    name: str
    train_rows: int
    test_rows: int
    labels: int
    figures: dict[str, Figures] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


@dataclass
class RunResult:
    """The sets' results, and the hardware and versions that gave them."""

    environment: dict[str, str]
    sets: list[SetResult] = field(default_factory=list)
