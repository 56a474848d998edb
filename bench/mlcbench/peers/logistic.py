"""A frozen sentence encoder and logistic regression, as a Python user would put them together."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from joblib import Memory
from sklearn.preprocessing import normalize

from mlcbench.measuring import timed
from mlcbench.peers.logistic_head import as_answers, fit_one_against_rest, softmax_head
from mlcbench.peers.serving import serve
from mlcbench.venvs import cache_folder


def embedding(checkpoint: str, texts: list[str], settings: dict[str, str]) -> Callable[[], Any]:
    """An attempt embeds one text at a time: in ONNX Runtime, if the settings name an export."""
    # Only one of the two runtimes is installed.
    if settings:
        from mlcbench.peers import onnx_encoder

        export = hf_hub_download(settings["repository"], settings["file"])
        config = json.loads((Path(checkpoint) / "sentence_bert_config.json").read_text())
        return onnx_encoder.embedding(export, checkpoint, config["max_seq_length"], texts)

    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(checkpoint, device="cpu")
    return lambda: timed(lambda: [model.encode(text).tolist() for text in texts])


def _embed(checkpoint: str, changed: float, texts: list[str], settings: dict[str, str]) -> Any:
    """The time at which the weights changed is only for the cache's key."""
    seconds, embeddings = embedding(checkpoint, texts, settings)()
    return seconds, normalize(embeddings).astype("float32")


def answers(
    checkpoint: str,
    texts: list[str],
    labels: list[list[str]],
    test: list[str],
    settings: dict[str, str],
) -> dict[str, Any]:
    """Train and predict. Embeddings are kept, with the seconds that they took."""
    embed = Memory(cache_folder() / "embeddings", verbose=0).cache(_embed)
    changed = (Path(checkpoint) / "model.safetensors").stat().st_mtime
    encoding, rows = embed(checkpoint, changed, texts, settings)
    if all(len(row) == 1 for row in labels):
        fitting, head = timed(lambda: softmax_head().fit(rows, [row[0] for row in labels]))
        classes, cut_off = head.classes_, None
    else:
        fitting, fitted = timed(lambda: fit_one_against_rest(rows, labels))
        head, classes, cut_off = fitted
    _, test_rows = embed(checkpoint, changed, test, settings)
    return as_answers(encoding + fitting, classes, head.predict_proba(test_rows), cut_off)


if __name__ == "__main__":
    serve(answers, embedding)
