"""Downloads checkpoints from Hugging Face into its usual cache. No pickle is ever fetched."""

from pathlib import Path

from huggingface_hub import snapshot_download

TOKENIZER_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "vocab.txt"]
WEIGHT_FILES = ["model.safetensors", "model.safetensors.index.json", "model-*.safetensors"]
EXPORTS = ["onnx/*", "openvino/*"]


def download_tokenizer(name: str) -> Path:
    """The folder of a model such as "google-t5/t5-small", perhaps without its weights."""
    return Path(snapshot_download(name, allow_patterns=TOKENIZER_FILES))


def download_checkpoint(name: str) -> Path:
    """The folder of a model, with its configuration, tokenizer and weights."""
    return Path(snapshot_download(name, allow_patterns=TOKENIZER_FILES + WEIGHT_FILES))


def download_with_modules(name: str) -> Path:
    """The same with the files that sentence-transformers reads."""
    patterns = [*TOKENIZER_FILES, *WEIGHT_FILES, "*.json", "*_Dense/model.safetensors"]
    return Path(snapshot_download(name, allow_patterns=patterns, ignore_patterns=EXPORTS))
