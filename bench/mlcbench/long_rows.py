"""Generate gigabytes of labelled text quickly, from phrases that are drawn once.

Where phrases meet they make new word pairs, and each row has a few words drawn afresh. So the
vocabulary goes on growing with the text, as a real one does.
"""

from collections.abc import Iterator
from itertools import accumulate
from random import Random

from mlcbench.generator import STOP_WORDS, language

_COMMON_PHRASES, _PHRASES_A_LABEL, _KEYS_A_LABEL = 200_000, 24, 12
_PHRASE_WORDS = 4
_COMMON_A_ROW, _OWN_A_ROW, _FRESH_WORDS = 44, 2, 4
_MOST_LABELS = 3
_LABEL_OFFSET = 5


def long_rows(labels: int, seed: int = 0) -> Iterator[str]:
    """Yield lines of about 1 kB in COPY's text format, without end: a text and its labels."""
    random = Random(seed)
    any_word, key_word = language(random.random, 1), language(random.random, STOP_WORDS + 1)

    def phrase(*first: str) -> str:
        return " ".join([*first, *(any_word() for _ in range(_PHRASE_WORDS - len(first)))])

    common = [phrase() for _ in range(_COMMON_PHRASES)]
    keys = [[key_word() for _ in range(_KEYS_A_LABEL)] for _ in range(labels)]
    own = [[phrase(random.choice(words)) for _ in range(_PHRASES_A_LABEL)] for words in keys]
    mass = list(accumulate(1 / (rank + _LABEL_OFFSET) for rank in range(labels)))
    while True:
        count = random.randint(1, _MOST_LABELS)
        drawn = sorted(set(random.choices(range(labels), cum_weights=mass, k=count)))
        parts = random.choices(common, k=_COMMON_A_ROW)
        for label in drawn:
            for chosen in random.choices(own[label], k=_OWN_A_ROW):
                parts.insert(random.randrange(len(parts)), chosen)
        parts += (any_word() for _ in range(_FRESH_WORDS))
        yield f"{' '.join(parts)}\t{{{','.join(f'L{label}' for label in drawn)}}}\n"
