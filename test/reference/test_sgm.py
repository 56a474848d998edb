"""Checks SGM's logits, training and beam search against its PyTorch twin.

The twin's results go in a case file, which test/unit/test_sgm_cases.c checks.
MLCSEQ_REWRITE_CASES=1 replaces the stored cases, which need no PyTorch.
"""

import dataclasses
import os
import random
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from sgm_twin import ATTENTIONS, SCHEDULES, Row, Settings, Trainer, Twin

ROOT = Path(__file__).parents[2]
CHECKER = "build/optimised/test_sgm_cases"
STEPS = 20
BATCHES = 4

TINY = Settings(
    word_count=40,
    label_count=6,
    embedding_size=6,
    encoder_size=5,
    encoder_layers=1,
    decoder_size=9,
    decoder_layers=1,
    attention="additive",
    global_embedding=True,
    mask=True,
    max_labels=4,
    beam=3,
    epochs=STEPS // BATCHES,
    batch_size=4,
    learning_rate=0.06,
    embedding_rate_factor=3,
    schedule="linear",
    warmup=0.125,
    weight_decay=0.25,
    clip_norm=0.5,
)
STORED = {
    "global": replace(TINY, encoder_layers=2, decoder_layers=2),
    "plain": replace(TINY, global_embedding=False, schedule="halving"),
    "bilinear": replace(TINY, attention="bilinear", mask=False, schedule="cosine", clip_norm=0),
}
LARGE = replace(
    TINY,
    word_count=2000,
    label_count=54,
    embedding_size=128,
    encoder_size=64,
    decoder_size=128,
    max_labels=6,
    beam=5,
    batch_size=16,
    learning_rate=0.003,
)
STACKED = replace(LARGE, encoder_size=43, encoder_layers=3, decoder_size=70, decoder_layers=2)


@pytest.fixture(scope="module", autouse=True)
def checker() -> None:
    torch.set_num_threads(1)
    subprocess.run(["make", "--silent", CHECKER], cwd=ROOT, check=True)


@dataclass
class SplitMix:
    """The generator of src/base/random.h, which decides the rows of each batch."""

    state: int
    STEP = 0x9E3779B97F4A7C15

    @staticmethod
    def mix(value: int) -> int:
        value %= 2**64
        value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
        return value ^ value >> 31

    def below(self, bound: int) -> int:
        self.state += self.STEP
        return (self.mix(self.state) >> 32) * bound >> 32


def batches(rows: list[Row], settings: Settings) -> Iterator[list[Row]]:
    """As mlc_train_network has them with the seed 0."""
    for epoch in range(settings.epochs):
        generator = SplitMix(SplitMix.mix(SplitMix.mix(SplitMix.STEP) + epoch))
        order = list(rows)
        for last in range(len(order) - 1, 0, -1):
            pick = generator.below(last + 1)
            order[last], order[pick] = order[pick], order[last]
        for start in range(0, len(order), settings.batch_size):
            yield order[start : start + settings.batch_size]


def random_rows(generator: random.Random, settings: Settings, longest: int) -> list[Row]:
    """A text's first word tells its labels. One text has no other word, and one row no label."""
    topics = [
        sorted(generator.sample(range(settings.label_count), count))
        for count in range(1, settings.max_labels + 1)
    ]
    rows = []
    for i in range(BATCHES * settings.batch_size - 1):
        topic, more = i % len(topics), generator.randrange(longest) if i > 0 else 0
        words = [topic, *(int(settings.word_count * generator.random() ** 2) for _ in range(more))]
        rows.append(Row(words, topics[topic] if i != 1 else [], generator.choice([0.25, 1, 3])))
    return rows


def randomise(generator: random.Random, twin: Twin) -> None:
    """The biases too, with values that F16 holds exactly."""
    for weight in twin.trained_weights():
        bound = 2 / weight.shape[-1] ** 0.5
        values = [generator.uniform(-bound, bound) for _ in range(weight.numel())]
        weight.data = torch.tensor(values).half().float().view_as(weight)


def as_lists(name: str, lists: list[list[int]]) -> dict[str, Tensor]:
    return {
        name: torch.tensor([item for items in lists for item in items]).float(),
        f"{name}.starts": torch.tensor([0, *accumulate(map(len, lists))]).float(),
    }


def as_numbers(settings: Settings) -> dict[str, Tensor]:
    numbers = dataclasses.asdict(settings) | {
        "attention": ATTENTIONS.index(settings.attention),
        "schedule": SCHEDULES.index(settings.schedule),
    }
    return {name: torch.tensor(float(value)) for name, value in numbers.items()}


def all_logits(twin: Twin, rows: list[Row]) -> Tensor:
    """Row by row and step by step. A case holds only finite numbers, so a barred logit is -1e30."""
    with torch.no_grad():
        steps = [logits for row in rows for logits, _ in twin.teach([row])]
    return torch.cat(steps).clamp(min=-1e30)


def make_case(settings: Settings, longest: int, seed: int) -> dict[str, Tensor]:
    generator = random.Random(seed)
    twin, rows = Twin(settings), random_rows(generator, settings, longest)
    randomise(generator, twin)
    case = {
        **as_numbers(settings),
        **as_lists("words", [row.words for row in rows]),
        **as_lists("labels", [row.labels for row in rows]),
        "row_weights": torch.tensor([float(row.weight) for row in rows]),
        "weights": torch.cat([it.detach().flatten() for it in twin.trained_weights()]).half(),
        "logits": all_logits(twin, rows),
    }
    trainer = Trainer(twin, BATCHES)
    losses, norms = zip(*map(trainer.step, batches(rows, settings)), strict=True)
    assert len(losses) == STEPS
    assert max(norms) > settings.clip_norm, "no step was clipped"
    with torch.inference_mode():
        generated = [twin.eval().generate(row.words) for row in rows]
    assert any(it.labels for it in generated), "every search ended at once"
    return case | {
        "losses": torch.tensor(losses),
        "trained_logits": all_logits(twin, rows),
        **as_lists("generated", [it.labels for it in generated]),
        "log_probs": torch.tensor([it.log_prob for it in generated]),
        "expanded": torch.tensor([float(it.expanded) for it in generated]),
    }


@pytest.mark.parametrize("name", STORED)
def test_a_stored_case_is_what_the_twin_gives(name: str) -> None:
    path = ROOT / f"test/unit/sgm_cases/{name}.safetensors"
    case = make_case(STORED[name], longest=9, seed=1)
    if os.environ.get("MLCSEQ_REWRITE_CASES") == "1":
        save_file(case, path)
    torch.testing.assert_close(load_file(path), case, rtol=0, atol=1e-4)


@pytest.mark.parametrize("global_embedding", [True, False])
@pytest.mark.parametrize(
    "settings",
    [
        LARGE,
        replace(LARGE, attention="bilinear", schedule="halving", warmup=0),
        replace(STACKED, mask=False, schedule="constant", weight_decay=0),
        replace(STACKED, attention="bilinear", schedule="cosine"),
    ],
    ids=["additive", "bilinear", "stacked-unmasked", "stacked-bilinear"],
)
def test_a_fresh_case(settings: Settings, global_embedding: bool, tmp_path: Path) -> None:
    case = make_case(replace(settings, global_embedding=global_embedding), longest=60, seed=2)
    save_file(case, tmp_path / "case.safetensors")
    environment = os.environ | {"MLCSEQ_CASE_FOLDER": str(tmp_path)}
    subprocess.run([CHECKER], cwd=ROOT, env=environment, check=True)
