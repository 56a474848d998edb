"""Checks the encoders' states and gradients against transformers.

Each test writes a case file, which test/unit/test_encoder_cases.c checks.
MLCSEQ_REWRITE_CASES=1 also replaces the stored cases, which need no PyTorch.
"""

import os
import subprocess
from pathlib import Path
from typing import Any

import pytest
import torch
import transformers
from safetensors.torch import save_file

from hub import download_checkpoint

ROOT = Path(__file__).parents[2]
CHECKER = "build/optimised/test_encoder_cases"
TEXTS = [
    "A fine-tuned encoder labels the rows of a table, one transaction at a time.",
    "Größe: 3½ cm <pad> 東京",
    "",
]
# RoBERTa gives its padding token, which is 1, a position of its own.
TINY_ROWS = [[2, 9, 44, 1, 17, 79, 3], [5], [0, 30, 30, 61, 8, 12, 70, 23, 41, 6, 3]]


@pytest.fixture(scope="module", autouse=True)
def programs() -> None:
    torch.set_num_threads(1)
    subprocess.run(["make", "--silent", CHECKER, "checkpoints"], cwd=ROOT, check=True)


def load(folder: Path) -> tuple[Any, Any]:
    """The encoder, and what pools its states if the folder has the weights for that."""
    options = {"dtype": torch.float32, "output_loading_info": True}
    if transformers.AutoConfig.from_pretrained(folder).model_type == "xlnet":
        model, _ = transformers.XLNetForSequenceClassification.from_pretrained(folder, **options)
        return model, lambda output: model.sequence_summary(output.last_hidden_state)
    model, info = transformers.AutoModel.from_pretrained(folder, **options)
    if not hasattr(model, "pooler") or "pooler.dense.weight" in info["missing_keys"]:
        return model, None
    return model, lambda output: output.pooler_output


def run_row(model: Any, row: list[int]) -> Any:
    if model.config.model_type != "xlnet":
        return model(torch.tensor([row]))
    # As its tokenizer has it, only the final <cls> is of another segment.
    types = torch.tensor([[0] * (len(row) - 1) + [2]])
    return model.transformer(torch.tensor([row]), token_type_ids=types)


def make_case(model: Any, pool: Any, rows: list[list[int]]) -> dict[str, torch.Tensor]:
    outputs = [run_row(model, row) for row in rows]
    case = {
        "ids": torch.tensor([token for row in rows for token in row]).float(),
        "starts": torch.tensor([0] + [len(row) for row in rows]).cumsum(0).float(),
        "states": torch.cat([output.last_hidden_state[0] for output in outputs]),
    }
    if pool:
        case["summaries"] = torch.cat([pool(output) for output in outputs])
    return case


def find_gradients(model: Any, case: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    outputs = [case[name].flatten() for name in ("states", "summaries") if name in case]
    terms = [values @ torch.arange(len(values)).double().sin().float() for values in outputs]
    torch.stack(terms).sum().backward()
    return {name: it.grad for name, it in model.named_parameters() if it.grad is not None}


def check(folder: Path, rows: list[list[int]], cases: Path, gradients: torch.dtype | None) -> None:
    model, pool = load(folder)
    # Rows are never padded here, so the padding token learns as any other does.
    for module in model.modules():
        if isinstance(module, torch.nn.Embedding):
            module.padding_idx = None
    with torch.set_grad_enabled(gradients is not None):
        case = make_case(model, pool, rows)
    if gradients:
        case |= {name: it.to(gradients) for name, it in find_gradients(model, case).items()}
    model_type = model.config.model_type
    save_file(
        {name: it.detach().contiguous() for name, it in case.items()},
        cases / f"{model_type}.safetensors",
    )
    settings = {
        "MLCSEQ_CASE_FOLDER": str(cases),
        "MLCSEQ_CHECKPOINT": str(folder),
        "MLCSEQ_MODEL_TYPE": model_type,
    }
    subprocess.run([CHECKER], cwd=ROOT, env=os.environ | settings, check=True)


def tokenize(folder: Path) -> list[list[int]]:
    rows: list[list[int]] = transformers.AutoTokenizer.from_pretrained(folder)(TEXTS)["input_ids"]
    return rows


@pytest.mark.parametrize(
    "model_type", ["bert", "distilbert", "roberta", "xlnet", "mpnet", "modernbert"]
)
def test_tiny_checkpoints(model_type: str, tmp_path: Path) -> None:
    rewrites = os.environ.get("MLCSEQ_REWRITE_CASES") == "1"
    cases = ROOT / "test/unit/encoder_cases" if rewrites else tmp_path
    check(ROOT / "build/checkpoints" / model_type, TINY_ROWS, cases, torch.float16)


@pytest.mark.parametrize(
    ("name", "gradients"),
    [
        ("sentence-transformers/all-MiniLM-L6-v2", torch.float32),
        ("distilbert/distilbert-base-uncased", torch.float32),
        ("google-bert/bert-base-uncased", None),
        ("FacebookAI/roberta-base", torch.float32),
        ("FacebookAI/xlm-roberta-base", None),
        ("sentence-transformers/all-mpnet-base-v2", torch.float32),
        ("ibm-granite/granite-embedding-small-english-r2", torch.float32),
    ],
)
def test_real_checkpoints(name: str, gradients: torch.dtype | None, tmp_path: Path) -> None:
    folder = download_checkpoint(name)
    check(folder, tokenize(folder), tmp_path, gradients)


def test_a_random_xlnet(tmp_path: Path) -> None:
    """It has xlnet-base-cased's width, and weights large enough for uneven attention."""
    torch.manual_seed(1)
    config = transformers.XLNetConfig(
        vocab_size=500, d_model=768, n_layer=3, n_head=12, d_inner=3072, initializer_range=0.05
    )
    transformers.XLNetForSequenceClassification(config).save_pretrained(tmp_path / "model")
    rows = [torch.randint(500, (length,)).tolist() for length in (2, 150, 33)]
    check(tmp_path / "model", rows, tmp_path, torch.float32)


def test_a_random_modernbert(tmp_path: Path) -> None:
    """Its rows span several blocks of queries, and its window is not a multiple of one."""
    torch.manual_seed(1)
    config = transformers.ModernBertConfig(
        vocab_size=500,
        pad_token_id=0,
        hidden_size=64,
        num_hidden_layers=4,
        num_attention_heads=2,
        intermediate_size=96,
        local_attention=50,
        initializer_range=0.2,
    )
    transformers.ModernBertModel(config).save_pretrained(tmp_path / "model")
    rows = [torch.randint(500, (length,)).tolist() for length in (2, 200, 64, 65)]
    check(tmp_path / "model", rows, tmp_path, torch.float32)


@pytest.mark.parametrize("storage", [torch.float16, torch.bfloat16])
def test_halves_in_shards(storage: torch.dtype, tmp_path: Path) -> None:
    folder = download_checkpoint("sentence-transformers/all-MiniLM-L6-v2")
    model, _ = load(folder)
    model.to(storage).save_pretrained(tmp_path / "model", max_shard_size="10MB")
    assert (tmp_path / "model/model.safetensors.index.json").exists()
    check(tmp_path / "model", tokenize(folder), tmp_path, None)
