"""Checks T5's tokens, logits and gradients against transformers, with a twin of the PAMM loss.

Each test writes a case file, which test/unit/test_t5_cases.c checks.
MLCSEQ_REWRITE_CASES=1 also replaces the stored cases, which need no PyTorch.
"""

import os
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Tokenizer

from hub import download_checkpoint

ROOT = Path(__file__).parents[2]
CHECKER = "build/optimised/test_t5_cases"

# The released code's weight, and the length that it pads targets to.
RHO = 100
PADDED_LENGTH = 90

PARENTS: list[list[int]] = [[], [0], [], [2], [3], [2]]
LABELS = [[0, 1, 2, 3, 4], [], [2, 3, 5]]


@dataclass
class Texts:
    names: list[str]
    texts: list[str]


TINY = Texts(["a", "bc", "d", "e", "f g", "h"], ["rye loaf and sour dough", "", "42"])
REAL = Texts(
    ["Markets", "equity markets", "Corporate", "funding", "share capital issues", "Übernahmen"],
    [
        "Shares rose on Tuesday after the brewer said that it would sell new stock. " * 9,
        "",
        "Größe: 3½ cm <pad> 東京",
    ],
)


@pytest.fixture(scope="module", autouse=True)
def programs() -> None:
    torch.set_num_threads(1)
    subprocess.run(["make", "--silent", CHECKER, "checkpoints"], cwd=ROOT, check=True)


def list_levels(labels: list[int]) -> list[list[int]]:
    """Siblings go by their number of rows."""
    rows = Counter(label for row in LABELS for label in row)
    ordered = sorted(labels, key=lambda label: (-rows[label], label))
    levels = [[label for label in ordered if not PARENTS[label]]]
    while levels[-1]:
        levels.append([it for above in levels[-1] for it in ordered if above in PARENTS[it]])
    return levels[:-1]


def list_path(label: int) -> list[int]:
    return [label] + [it for parent in PARENTS[label] for it in list_path(parent)]


def make_target(
    tokenizer: Any, names: list[str], labels: list[int]
) -> tuple[list[int], torch.Tensor]:
    """The tokens, and for each of the decoder's inputs which of them are on its path."""
    tokens: list[int] = []
    owners: list[int | None] = [None]
    for level in list_levels(labels):
        for label in level:
            if tokens:
                tokens.append(tokenizer.token_to_id("/" if label == level[0] else "_"))
            tokens += tokenizer.encode(names[label], add_special_tokens=False).ids
            owners += [label] * (1 + len(tokens) - len(owners))
    mask = torch.tensor(
        [
            [seen is None or (owner is not None and seen in list_path(owner)) for seen in owners]
            for owner in owners
        ]
    )
    mask[-1] = True
    return [*tokens, tokenizer.token_to_id("</s>")], mask.tril()


def pack(name: str, lists: list[list[int]]) -> dict[str, torch.Tensor]:
    return {
        name: torch.tensor([item for items in lists for item in items]).float(),
        f"{name}.starts": torch.tensor([0, *map(len, lists)]).cumsum(0).float(),
    }


def pad(lists: list[list[int]], filler: int) -> torch.Tensor:
    longest = max(map(len, lists))
    return torch.tensor([items + [filler] * (longest - len(items)) for items in lists])


def find_path_loss(attentions: list[torch.Tensor], masks: list[torch.Tensor]) -> torch.Tensor:
    """A sum over layers of the mean over rows, heads and padded positions."""
    total = torch.zeros(())
    for shares in attentions:
        for row, mask in enumerate(masks):
            on_path = (shares[row, :, : len(mask), : len(mask)] * mask).sum(-1)
            total = total + (1 - on_path).mean(0).sum() / PADDED_LENGTH / len(masks)
    return total


def make_case(folder: Path, sample: Texts, gradients: torch.dtype) -> dict[str, torch.Tensor]:
    model = transformers.T5ForConditionalGeneration.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    )
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = [tokenizer.encode(text).ids for text in sample.texts]
    made = [make_target(tokenizer, sample.names, labels) for labels in LABELS]
    targets = [tokens for tokens, _ in made]
    output = model(
        input_ids=pad(ids, 0),
        attention_mask=pad(ids, -1) >= 0,
        labels=pad(targets, -100),
        output_attentions=True,
    )
    path_loss = RHO * find_path_loss(output.decoder_attentions, [mask for _, mask in made])
    (output.loss + path_loss).backward()
    return {
        **pack("texts", [list(text.encode()) for text in sample.texts]),
        **pack("names", [list(name.encode()) for name in sample.names]),
        **pack("parents", PARENTS),
        **pack("labels", LABELS),
        **pack("ids", ids),
        **pack("targets", targets),
        "logits": output.logits[pad(targets, -1) >= 0].detach(),
        "losses": torch.stack([output.loss, path_loss]).detach(),
        **{name: weight.grad.to(gradients) for name, weight in model.named_parameters()},
    }


def check(folder: Path, sample: Texts, gradients: torch.dtype, cases: Path) -> None:
    save_file(make_case(folder, sample, gradients), cases / "t5.safetensors")
    settings = {"MLCSEQ_CASE_FOLDER": str(cases), "MLCSEQ_CHECKPOINT": str(folder)}
    subprocess.run([CHECKER], cwd=ROOT, env=os.environ | settings, check=True)


@pytest.mark.parametrize("kind", ["t5", "flan-t5"])
def test_tiny_checkpoints(kind: str, tmp_path: Path) -> None:
    check(ROOT / "build/checkpoints" / kind, TINY, torch.float16, tmp_path)
    if os.environ.get("MLCSEQ_REWRITE_CASES") == "1":
        shutil.copy(tmp_path / "t5.safetensors", ROOT / f"test/unit/t5_cases/{kind}.safetensors")


@pytest.mark.parametrize("name", ["google-t5/t5-small", "google/flan-t5-small"])
def test_real_checkpoints(name: str, tmp_path: Path) -> None:
    check(download_checkpoint(name), REAL, torch.float32, tmp_path)
