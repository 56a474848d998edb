"""Time several systems at the same work. They take turns, so a slow spell falls on all of them."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from mlcbench.datasets import Example
from mlcbench.peer_input import WORD
from mlcbench.results import Race, Ratio

Attempt = Callable[[], tuple[float, Any]]
"""Does the work once, and returns the seconds that it is charged and its output."""


@dataclass(frozen=True)
class Comparison:
    """The speed of one of mlcseq's entrants over a peer's."""

    own: str
    peer: str


@dataclass(frozen=True)
class Heat:
    """A race that has yet to be run."""

    title: str
    rows: int
    entrants: Mapping[str, Attempt]
    comparisons: Sequence[Comparison]
    describe: Callable[[Any], dict[str, float]]
    """Turns an entrant's output into figures which show that all did the same work."""
    rounds: int


def _ratio(comparison: Comparison, seconds: Mapping[str, list[float]]) -> Ratio:
    own, peer = seconds[comparison.own], seconds[comparison.peer]
    by_round = [theirs / ours for ours, theirs in zip(own, peer, strict=True)]
    return Ratio(
        comparison.own, comparison.peer, min(peer) / min(own), min(by_round), max(by_round)
    )


def run_heat(heat: Heat, most_rounds: int) -> Race:
    """Give each entrant one attempt a round, in an order that turns round each time."""
    print(heat.title, file=sys.stderr)
    seconds: dict[str, list[float]] = {name: [] for name in heat.entrants}
    outputs = {}
    order = list(heat.entrants)
    for _ in range(min(heat.rounds, most_rounds)):
        for name in order:
            spent, outputs[name] = heat.entrants[name]()
            seconds[name].append(spent)
        order.reverse()
    facts = {name: heat.describe(output) for name, output in outputs.items()}
    ratios = [_ratio(comparison, seconds) for comparison in heat.comparisons]
    return Race(heat.title, heat.rows, seconds, facts, ratios)


def spread(examples: Sequence[Example], count: int) -> list[Example]:
    """Return up to count rows from all over a file, which may be sorted by label."""
    count = min(count, len(examples))
    return [examples[place * len(examples) // count] for place in range(count)]


def even_batches(examples: Sequence[Example], count: int, batch_size: int) -> list[list[Example]]:
    """Return some of the batches that sorting all the rows by length makes, with up to count rows.

    A peer then has as little padding as it would in a whole epoch. A count under the batch size
    gives one smaller batch.
    """
    count = min(count, len(examples))
    size = min(batch_size, count)
    ordered = sorted(examples, key=lambda example: len(WORD.findall(example.body)))
    wanted, whole = count // size, len(ordered) // size
    starts = ((2 * place + 1) * whole // (2 * wanted) * size for place in range(wanted))
    return [ordered[start : start + size] for start in starts]


def as_rows(examples: Sequence[Example]) -> list[tuple[str, tuple[str, ...]]]:
    """Return texts and labels in a form that can be sent to a peer."""
    return [(example.body, example.labels) for example in examples]
