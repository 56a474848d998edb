"""The systems that the benchmark measures, in the order of its tables."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExtensionSystem:
    """mlcseq with one choice of training options, to which the thread count is added."""

    name: str
    options: dict[str, object]
    with_scaling: bool = False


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
MLCSEQ_DEFAULT = ExtensionSystem("mlcseq-default", {})
PECOS = (
    PeerSystem("pecos-1gram", "pecos:Pecos", ("pecos",)),
    PeerSystem("pecos-2gram", "pecos:PecosWithPairs", ("pecos",)),
)
OTHER_PEERS = (
    PeerSystem("omikuji", "omikuji:Omikuji", ("omikuji", "pecos")),
    PeerSystem("napkinxc", "napkinxc:NapkinXC", ("napkinxc", "pecos")),
    PeerSystem("fasttext", "fasttext:FastText", ("fasttext",)),
)
SYSTEMS: tuple[System, ...] = (MLCSEQ_FAST, MLCSEQ_DEFAULT, *PECOS, *OTHER_PEERS)
