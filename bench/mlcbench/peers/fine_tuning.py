"""X-Transformer's matcher in PyTorch: a BERT of transformers, the mean state and a linear layer."""

from collections.abc import Callable
from statistics import fmean
from typing import Any

import torch
import transformers
from hub import download_checkpoint
from huggingface_hub import hf_hub_download

from mlcbench.measuring import timed
from mlcbench.peers.serving import serve

Batches = list[list[tuple[str, list[str]]]]


def download(name: str, file: str | None = None) -> str:
    """Return the path of a checkpoint's folder, or of one file of a model."""
    return str(hf_hub_download(name, file) if file else download_checkpoint(name))


def tokenize(tokenizer: Any, batch: list[tuple[str, list[str]]], max_tokens: int) -> Any:
    """Return the batch's texts as padded tensors."""
    texts = [text for text, _ in batch]
    return tokenizer(
        texts, padding=True, truncation=True, max_length=max_tokens, return_tensors="pt"
    )


def fastest_of(run_epoch: Callable[[], Any], epochs: int, threads: int) -> Callable[[], Any]:
    """An attempt trains further, and returns its fastest epoch's seconds."""

    def attempt() -> tuple[float, None]:
        torch.set_num_threads(threads)
        return min(timed(run_epoch)[0] for _ in range(epochs)), None

    return attempt


class Matcher:
    """Like mlcseq, it runs the frozen layers only once, and keeps their states."""

    def __init__(self, checkpoint: str, options: dict[str, Any], batches: Batches) -> None:
        library: Any = transformers
        self.options = options
        self.encoder = library.AutoModel.from_pretrained(
            checkpoint,
            add_pooling_layer=False,
            hidden_dropout_prob=options["dropout"],
            attention_probs_dropout_prob=options["dropout"],
        )
        self.tokenizer = library.AutoTokenizer.from_pretrained(checkpoint)
        self.labels = sorted({label for batch in batches for _, row in batch for label in row})
        self.head = torch.nn.Linear(self.encoder.config.hidden_size, len(self.labels))
        torch.nn.init.normal_(self.head.weight, std=0.02)
        torch.nn.init.constant_(self.head.bias, -1)

        layers = self.encoder.encoder.layer
        self.tunes_all = options["tuned_layers"] > len(layers)
        self.tuned = layers[-options["tuned_layers"] :]
        self.batches = [self.prepare(batch) for batch in batches]
        trained = self.encoder if self.tunes_all else self.tuned
        self.weights = [*trained.train().parameters(), *self.head.parameters()]
        self.optimiser = torch.optim.AdamW(
            self.weights, options["learning_rate"], weight_decay=options["weight_decay"], fused=True
        )

    def prepare(self, batch: list[tuple[str, list[str]]]) -> tuple[Any, Any, Any]:
        """Return the token ids or the frozen layers' states, the mask, and the targets' signs."""
        tokens = tokenize(self.tokenizer, batch, self.options["max_tokens"])
        inputs = tokens["input_ids"]
        if not self.tunes_all:
            with torch.no_grad():
                states = self.encoder(**tokens, output_hidden_states=True).hidden_states
            inputs = states[-1 - len(self.tuned)]
        signs = [[1.0 if label in row else -1.0 for label in self.labels] for _, row in batch]
        return inputs, tokens["attention_mask"].bool(), torch.tensor(signs)

    def step(self, inputs: Any, mask: Any, signs: Any) -> float:
        states = self.encoder.embeddings(inputs) if self.tunes_all else inputs
        attention_mask = None if mask.all() else mask[:, None, None]
        with torch.autocast("cpu", enabled=self.options["mixed_precision"]):
            for layer in self.tuned:
                states = layer(states, attention_mask)
        mean = torch.bmm((mask / mask.sum(1, keepdim=True))[:, None], states)[:, 0]
        margins = self.head(torch.nn.functional.dropout(mean, self.options["dropout"]))
        loss = (1 - signs * margins).relu().square().mean()
        self.optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights, self.options["clip_norm"])
        self.optimiser.step()
        return float(loss.item())

    def run_epoch(self) -> float:
        return fmean(self.step(*batch) for batch in self.batches)


def training(
    checkpoint: str, options: dict[str, Any], batches: Batches, threads: int
) -> Callable[[], Any]:
    """Return an attempt at tuning the matcher."""
    torch.set_num_threads(threads)
    return fastest_of(Matcher(checkpoint, options, batches).run_epoch, options["epochs"], threads)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    serve(download, training)
