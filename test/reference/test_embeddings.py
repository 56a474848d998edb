"""Checks what mlc_embed gives against sentence-transformers, within the default memory limit."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer

from hub import download_with_modules

ROOT = Path(__file__).parents[2]
PRINTER = "build/print_embeddings"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
GRANITE = "ibm-granite/granite-embedding-small-english-r2"
SHORT_TEXTS = [
    "My card was Declined at the ATM, twice.",
    "  Größe: 3½ cm,   Cafe\u0301 東京 [MASK] \n",
    "",
]
# About 650 tokens, whose subject changes, so that a wrong limit shows.
LONG_TEXT = " ".join(
    f"Report {i} is about {subject}."
    for subject in ("river fish", "bank loans", "opera singers", "steel bridges", "chess openings")
    for i in range(18)
)


@pytest.fixture(scope="module", autouse=True)
def programs() -> None:
    torch.set_num_threads(1)
    subprocess.run(["make", "--silent", PRINTER, "checkpoints"], cwd=ROOT, check=True)


def check(folder: Path, texts: list[str]) -> None:
    printed = subprocess.run(
        [PRINTER, folder],
        cwd=ROOT,
        input="".join(text + "\0" for text in texts).encode(),
        stdout=subprocess.PIPE,
        check=True,
    )
    peak, *lines = printed.stdout.decode().splitlines()
    ours = np.array([line.split() for line in lines], dtype=float)
    model = SentenceTransformer(str(folder), device="cpu", model_kwargs={"dtype": torch.float32})
    theirs = np.array(model.encode(texts, batch_size=1), dtype=float)
    lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    cosine = ((ours * theirs).sum(axis=1) / lengths[0] / lengths[1]).min()
    print(f"least cosine {cosine:.8f}, import peak {int(peak) >> 20} MB")
    assert cosine > 0.9999
    np.testing.assert_allclose(*lengths, rtol=1e-3)


def change(folder: Path, changes: dict[str, dict[str, Any]], copy: Path) -> Path:
    """Links to a folder's files, apart from the JSON files that get other values."""
    for file in filter(Path.is_file, folder.rglob("*")):
        name = str(file.relative_to(folder))
        (copy / name).parent.mkdir(exist_ok=True)
        if name in changes:
            (copy / name).write_text(json.dumps(json.loads(file.read_text()) | changes[name]))
        else:
            (copy / name).symlink_to(file)
    return copy


@pytest.mark.parametrize(
    "name",
    [
        MINILM,
        GRANITE,
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "sentence-transformers/distiluse-base-multilingual-cased-v2",
        "intfloat/e5-small-v2",
        "nomic-ai/modernbert-embed-base",
        "answerdotai/ModernBERT-base",
        "FacebookAI/roberta-base",
        "FacebookAI/xlm-roberta-base",
        "google-t5/t5-small",
    ],
)
def test_real_models(name: str) -> None:
    check(download_with_modules(name), [*SHORT_TEXTS, LONG_TEXT])


def test_past_modernberts_limit() -> None:
    """Each of these characters is a token, and there are fewer than a model's max_chars."""
    check(
        download_with_modules(GRANITE), ["".join(f"{chr(97 + i % 23)}{i % 7}" for i in range(4300))]
    )


def test_the_tiny_model() -> None:
    check(ROOT / "build/checkpoints/sentence-bert", ["ab c", "a b c d e f g h i j k l"])


POOLING, TOKENIZER = "1_Pooling/config.json", "tokenizer_config.json"
PROMPT = {"prompts": {"a": "Topic of the Te", "b": "no"}, "default_prompt_name": "a"}
SHORT = {"max_seq_length": 24}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (MINILM, {POOLING: {"pooling_mode": "cls"}}),
        (MINILM, {POOLING: {"pooling_mode": "max"}}),
        (MINILM, {POOLING: {"pooling_mode_mean_tokens": False, "pooling_mode_lasttoken": True}}),
        (MINILM, {"config_sentence_transformers.json": PROMPT}),
        (MINILM, {TOKENIZER: {"do_lower_case": False}}),
        (MINILM, {TOKENIZER: {"strip_accents": False, "tokenize_chinese_chars": False}}),
        (
            MINILM,
            {TOKENIZER: {"do_lower_case": False, "tokenizer_class": "PreTrainedTokenizerFast"}},
        ),
        (MINILM, {TOKENIZER: {"added_tokens_decoder": {"2012": {"content": "at"}}}}),
        (GRANITE, {"sentence_bert_config.json": SHORT | {"do_lower_case": True}}),
        (GRANITE, {TOKENIZER: {"add_prefix_space": True}}),
        (GRANITE, {TOKENIZER: {"add_bos_token": False, "add_eos_token": False}}),
        (
            "FacebookAI/roberta-base",
            {TOKENIZER: {"add_prefix_space": True, "model_max_length": 24}},
        ),
    ],
)
def test_settings(name: str, changes: dict[str, dict[str, Any]], tmp_path: Path) -> None:
    changes = {"sentence_bert_config.json": SHORT} | changes
    check(change(download_with_modules(name), changes, tmp_path), [*SHORT_TEXTS, LONG_TEXT])


def test_a_folder_that_the_library_saves(tmp_path: Path) -> None:
    model = SentenceTransformer(str(download_with_modules(GRANITE)), device="cpu")
    model.max_seq_length = 150
    model.save(str(tmp_path), create_model_card=False)
    check(tmp_path, [*SHORT_TEXTS, LONG_TEXT])
