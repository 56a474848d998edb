"""The systems that the benchmark measures, in the order of its tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExtensionSystem:
    """mlcseq with one choice of training options, to which the thread count is added."""

    name: str
    options: dict[str, object]
    with_scaling: bool = False
    with_trust: bool = False
    """Whether it is given the set's taxonomy, and measured beyond its ranking."""
    is_slow: bool = False
    """Such a system trains on every core, and is timed once."""


@dataclass(frozen=True)
class PeerSystem:
    """A class in mlcbench.peers, and the files in bench/requirements that it needs.

    The first line of the first file is the peer itself.
    """

    name: str
    adapter: str
    requirements: tuple[str, ...]


System = ExtensionSystem | PeerSystem

MLCSEQ_FAST = ExtensionSystem("mlcseq-fast", {"effort": "fast", "validation": 0}, with_scaling=True)
MLCSEQ_DEFAULT = ExtensionSystem("mlcseq-default", {}, with_trust=True)
MLCSEQ_BEST = ExtensionSystem("mlcseq-best", {"effort": "best"}, with_trust=True, is_slow=True)
PECOS = (
    PeerSystem("pecos-1gram", "pecos:Pecos", ("pecos",)),
    PeerSystem("pecos-2gram", "pecos:PecosWithPairs", ("pecos",)),
)
OTHER_PEERS = (
    PeerSystem("omikuji", "omikuji:Omikuji", ("omikuji", "pecos")),
    PeerSystem("napkinxc", "napkinxc:NapkinXC", ("napkinxc", "pecos")),
    PeerSystem("fasttext", "fasttext:FastText", ("fasttext",)),
)
SYSTEMS: tuple[System, ...] = (MLCSEQ_FAST, MLCSEQ_DEFAULT, MLCSEQ_BEST, *PECOS, *OTHER_PEERS)


@dataclass(frozen=True)
class Choice:
    """A system to measure, on the named sets or, with none, on all."""

    system: System
    sets: tuple[str, ...] = ()

    def covers(self, set_name: str) -> bool:
        """Say whether the system runs on this set."""
        return not self.sets or set_name in self.sets


def parse_choice(text: str) -> Choice:
    """Read SYSTEM, or SYSTEM:SET,SET."""
    name, _, sets = text.partition(":")
    for system in SYSTEMS:
        if system.name == name:
            return Choice(system, tuple(filter(None, sets.split(","))))
    raise ValueError(f"no system named {name}")
