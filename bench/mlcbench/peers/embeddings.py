"""Sentence embeddings from ONNX Runtime, if the settings name an export, or else from PyTorch.

Only one of the two is installed, so each is imported where it is used.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from joblib import Memory
from sklearn.preprocessing import normalize

from mlcbench.measuring import timed
from mlcbench.venvs import cache_folder


def _pytorch_model(checkpoint: str) -> Any:
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(checkpoint, device="cpu")


def embedding(checkpoint: str, texts: list[str], settings: dict[str, str]) -> Callable[[], Any]:
    """An attempt embeds one text at a time."""
    if not settings:
        model = _pytorch_model(checkpoint)
        return lambda: timed(lambda: [model.encode(text).tolist() for text in texts])

    from mlcbench.peers import onnx_encoder

    export = hf_hub_download(settings["repository"], settings["file"])
    config = json.loads((Path(checkpoint) / "sentence_bert_config.json").read_text())
    return onnx_encoder.embedding(export, checkpoint, config["max_seq_length"], texts)


def _embed(checkpoint: str, changed: float, texts: list[str], settings: dict[str, str]) -> Any:
    """The time at which the weights changed is only for the cache's key."""
    if settings:
        seconds, embeddings = embedding(checkpoint, texts, settings)()
    else:
        model = _pytorch_model(checkpoint)
        seconds, embeddings = timed(lambda: model.encode(texts))
    return seconds, normalize(embeddings).astype("float32")


def kept_embeddings(checkpoint: str, texts: list[str], settings: dict[str, str]) -> Any:
    """Return the seconds that encoding took, in this run or an earlier one, and unit vectors."""
    changed = (Path(checkpoint) / "model.safetensors").stat().st_mtime
    memory = Memory(cache_folder() / "embeddings", verbose=0)
    return memory.cache(_embed)(checkpoint, changed, texts, settings)
