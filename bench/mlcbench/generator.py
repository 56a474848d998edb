"""Generate seeded data sets that resemble real ones with very many labels.

Labels belong to topics, and topics to fields. Each of the three has a few key words. A row has a
first label, others that are mostly related to it, and words from their keys and from the language
at large. Neither a word's position nor a label's name says anything.

Only Random.random() is called, since Python keeps its sequence the same from release to release.
"""

import math
from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path
from random import Random

Chance = Callable[[], float]


@dataclass(frozen=True)
class Size:
    """The training rows, the labels that they hold between them, and the test rows."""

    rows: int
    labels: int
    test_rows: int


# A word's chance falls as 1 / rank up to the knee, and faster after it, as in real text. The tail
# has no end, so the vocabulary grows as a power of the text's length (Heaps' law).
_KNEE_RANK = 20_000
_TAIL_EXPONENT = 1.8
STOP_WORDS = 200  # never key words

# A label's chance falls as (rank + offset) ** -exponent.
_LABEL_EXPONENT = 0.9
_LABEL_OFFSET = 5

_LABELS_PER_TOPIC = 25
_LABEL_KEYS, _TOPIC_KEYS, _FIELD_KEYS = 6, 30, 300

# Where a row's further labels come from. The rest are from any field.
_FURTHER_LABELS = 5.0  # the mean, before repeats are dropped
_SAME_TOPIC, _SAME_FIELD = 0.7, 0.2
_UNMENTIONED = 0.25  # the share of further labels that lend the text no word

# Where a row's words come from. The rest are from the language at large.
_LABEL_WORDS, _TOPIC_WORDS, _FIELD_WORDS = 0.15, 0.1, 0.1
_FEWEST_WORDS, _MOST_WORDS = 12, 72

_SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnprstvwz" for vowel in "aeiou"]


@cache
def _spelling(rank: int) -> str:
    """Give each rank from 1 up its own word, and common words short ones."""
    rest, syllable = divmod(rank - 1, len(_SYLLABLES))
    return _SYLLABLES[syllable] + (_spelling(rest) if rest else "")


def language(chance: Chance, first_rank: int) -> Callable[[], str]:
    """Return a function that draws a word of that rank or a later one."""
    head, tail = math.log(_KNEE_RANK / first_rank), 1 / (_TAIL_EXPONENT - 1)

    def draw() -> str:
        mass = chance() * (head + tail)
        if mass < head:
            return _spelling(int(first_rank * math.exp(mass)))
        return _spelling(int(_KNEE_RANK * (1 - chance()) ** -tail))

    return draw


def _shuffled(chance: Chance, count: int) -> list[int]:
    return sorted(range(count), key=lambda _: chance())


class _World:
    """Labels are numbered so that each topic's, and each field's, are consecutive."""

    def __init__(self, labels: int, chance: Chance) -> None:
        self._chance = chance
        self._count = labels
        topics = math.ceil(labels / _LABELS_PER_TOPIC)
        self._field_size = _LABELS_PER_TOPIC * math.isqrt(topics)
        ranks = _shuffled(chance, labels)
        self._mass = [0.0, *accumulate((r + _LABEL_OFFSET) ** -_LABEL_EXPONENT for r in ranks)]
        self._names = [f"L{number}" for number in _shuffled(chance, labels)]
        self._any_word = language(chance, 1)

        key_word = language(chance, STOP_WORDS + 1)
        fields = math.ceil(labels / self._field_size)
        self._label_keys = [[key_word() for _ in range(_LABEL_KEYS)] for _ in range(labels)]
        self._topic_keys = [[key_word() for _ in range(_TOPIC_KEYS)] for _ in range(topics)]
        self._field_keys = [[key_word() for _ in range(_FIELD_KEYS)] for _ in range(fields)]

    def _label_near(self, label: int, group_size: int) -> int:
        """Draw by popularity within a group, which keeps the overall chances Zipf's."""
        start = label - label % group_size
        end = min(start + group_size, self._count)
        low, high = self._mass[start], self._mass[end]
        return bisect(self._mass, low + self._chance() * (high - low), start + 1, end) - 1

    def draw_labels(self) -> list[int]:
        """Return a row's distinct labels, of which the first decides its topic."""
        labels = [self._label_near(0, self._count)]
        while self._chance() < _FURTHER_LABELS / (_FURTHER_LABELS + 1):
            source = self._chance()
            if source < _SAME_TOPIC:
                group_size = _LABELS_PER_TOPIC
            else:
                group_size = self._field_size if source < _SAME_TOPIC + _SAME_FIELD else self._count
            labels.append(self._label_near(labels[0], group_size))
        return list(dict.fromkeys(labels))

    def add_missing_labels(self, rows: Sequence[list[int]]) -> None:
        """Give each label that no row drew to a row of its topic, or failing that to any row."""
        topic_rows: dict[int, list[list[int]]] = {}
        for row in rows:
            topic_rows.setdefault(row[0] // _LABELS_PER_TOPIC, []).append(row)
        drawn = {label for row in rows for label in row}
        for label in range(self._count):
            if label not in drawn:
                hosts = topic_rows.get(label // _LABELS_PER_TOPIC, rows)
                hosts[int(self._chance() * len(hosts))].append(label)

    def _draw_text(self, labels: list[int]) -> str:
        chance, first = self._chance, labels[0]
        mentioned = [label for label in labels if label == first or chance() >= _UNMENTIONED]
        words = []
        for _ in range(int(_FEWEST_WORDS * (_MOST_WORDS / _FEWEST_WORDS) ** chance())):
            source = chance()
            if source >= _LABEL_WORDS + _TOPIC_WORDS + _FIELD_WORDS:
                words.append(self._any_word())
                continue
            if source < _LABEL_WORDS:
                keys = self._label_keys[mentioned[int(chance() * len(mentioned))]]
            elif source < _LABEL_WORDS + _TOPIC_WORDS:
                keys = self._topic_keys[first // _LABELS_PER_TOPIC]
            else:
                keys = self._field_keys[first // self._field_size]
            words.append(keys[int((len(keys) + 1) ** chance()) - 1])  # again by 1 / rank
        return " ".join(words)

    def write_rows(self, path: Path, rows: Iterable[list[int]]) -> None:
        """Draw a text for each row's labels, and write both in COPY's text format."""
        with path.open("w", encoding="ascii") as file:
            for number, labels in enumerate(rows, 1):
                names = ",".join(sorted(self._names[label] for label in labels))
                file.write(f"{number}\t{self._draw_text(labels)}\t{{{names}}}\n")


def generate(folder: Path, size: Size, seed: int = 0) -> None:
    """Write train.tsv, in which every label occurs, and test.tsv."""
    world = _World(size.labels, Random(seed).random)
    train = [world.draw_labels() for _ in range(size.rows)]
    world.add_missing_labels(train)
    world.write_rows(folder / "train.tsv", train)
    world.write_rows(folder / "test.tsv", (world.draw_labels() for _ in range(size.test_rows)))
    _spelling.cache_clear()
