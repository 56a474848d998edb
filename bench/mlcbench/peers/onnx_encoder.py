"""A sentence encoder in ONNX Runtime, one row at a time on one thread."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import onnxruntime
from tokenizers import Tokenizer

from mlcbench.measuring import timed
from mlcbench.peers.serving import serve


def embedding(model: str, checkpoint: str, max_tokens: int, texts: list[str]) -> Callable[[], Any]:
    """An attempt gives the mean token state of each text in turn."""
    tokenizer = Tokenizer.from_file(str(Path(checkpoint) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(max_tokens)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def embed(text: str) -> Any:
        ids = numpy.array([tokenizer.encode(text).ids], dtype=numpy.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": numpy.ones_like(ids),
            "token_type_ids": numpy.zeros_like(ids),
        }
        return session.run(None, inputs)[0][0].mean(axis=0)

    def attempt() -> tuple[float, list[list[float]]]:
        seconds, embeddings = timed(lambda: [embed(text) for text in texts])
        return seconds, [values.tolist() for values in embeddings]

    embed(texts[0])
    return attempt


if __name__ == "__main__":
    serve(embedding)
