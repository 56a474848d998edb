"""T5 in transformers and in CTranslate2."""

import importlib
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers

from mlcbench.measuring import timed
from mlcbench.peers.fine_tuning import Batches, download, fastest_of, tokenize
from mlcbench.peers.serving import serve

_PADDING = -100


def _spell(tokenizer: Any, names: list[str]) -> list[int]:
    """Return the names' tokens, with a separator between each two, and the end."""
    separator = tokenizer.convert_tokens_to_ids("_")
    spelt = ([*tokenizer.encode(name, add_special_tokens=False), separator] for name in names)
    return [*[token for name in spelt for token in name][:-1], tokenizer.eos_token_id]


def thin(checkpoint: str, decoder_layers: int, folder: str) -> str:
    """Save a copy with only as many layers of the decoder as mlcseq keeps, and return its path."""
    transformers.T5ForConditionalGeneration.from_pretrained(
        checkpoint, num_decoder_layers=decoder_layers
    ).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(checkpoint).save_pretrained(folder)
    return folder


def measure(checkpoint: str, outputs: list[Any]) -> list[int]:
    """Return the number of tokens in each of mlcseq's sequences, or in each list of tokens."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
    return [
        len(it if isinstance(it, list) else _spell(tokenizer, re.split(" [_/] ", it or "")))
        for it in outputs
    ]


def _row_by_row(
    generate: Callable[[Any, list[int], int], list[Any]],
    checkpoint: str,
    max_tokens: int,
    texts: list[str],
    lengths: list[int],
) -> Callable[[], Any]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)

    def answer(text: str, length: int) -> list[Any]:
        ids = tokenizer.encode(text, truncation=True, max_length=max_tokens)
        return generate(tokenizer, ids, length)

    answer(texts[0], 2)
    return lambda: timed(lambda: list(map(answer, texts, lengths)))


def generation(checkpoint: str, **work: Any) -> Callable[[], Any]:
    """An attempt decodes each text greedily, to its given length."""
    torch.set_num_threads(1)
    model = transformers.T5ForConditionalGeneration.from_pretrained(checkpoint)

    def generate(_: Any, ids: list[int], length: int) -> list[Any]:
        with torch.inference_mode():
            done = model.generate(torch.tensor([ids]), min_new_tokens=length, max_new_tokens=length)
        return list(done[0, 1:].tolist())

    return _row_by_row(generate, checkpoint, **work)


def translation(
    packages: str, folder: str, compute_type: str, labels: list[str], checkpoint: str, **work: Any
) -> Callable[[], Any]:
    """The same in CTranslate2. Its converter needs PyTorch, so its package joins this process."""
    sys.path.append(packages)
    library = importlib.import_module("ctranslate2")
    converter = library.converters.TransformersConverter(checkpoint)
    converter.convert(folder, quantization=compute_type, force=True)
    # Like mlcseq, it then multiplies by the labels' rows of the output layer alone.
    spelt = transformers.AutoTokenizer.from_pretrained(checkpoint).tokenize(" _ / ".join(labels))
    (Path(folder) / "vmap.txt").write_text("\t" + " ".join(sorted(set(spelt))) + "\n")
    translator = library.Translator(folder, compute_type=compute_type, intra_threads=1)

    def generate(tokenizer: Any, ids: list[int], length: int) -> list[Any]:
        results = translator.translate_batch(
            [tokenizer.convert_ids_to_tokens(ids)],
            beam_size=1,
            min_decoding_length=length,
            max_decoding_length=length,
            use_vmap=True,
        )
        return list(results[0].hypotheses[0])

    return _row_by_row(generate, checkpoint, **work)


class Learner:
    """Like mlcseq, it has an output layer of the labels' tokens alone."""

    def __init__(self, checkpoint: str, options: dict[str, Any], batches: Batches) -> None:
        self.options = options
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint)
        self.model = transformers.T5Model.from_pretrained(
            checkpoint, dropout_rate=options["dropout"]
        ).train()
        self.letters: dict[int, int] = {}
        self.batches = [self.prepare(batch) for batch in batches]
        self.head = torch.nn.Linear(self.model.config.d_model, len(self.letters), bias=False)
        layers = self.model.encoder.block
        if options["tuned_layers"] <= len(layers):
            self.model.shared.requires_grad_(False)
            layers[: len(layers) - options["tuned_layers"]].requires_grad_(False).eval()
        weights = [*self.model.parameters(), self.head.weight]
        self.weights = [weight for weight in weights if weight.requires_grad]
        self.optimiser = torch.optim.AdamW(
            self.weights, weight_decay=options["weight_decay"], fused=True
        )

    def prepare(self, batch: list[tuple[str, list[str]]]) -> tuple[Any, Any, Any]:
        """Return the texts' tokens, the decoder's inputs, and its outputs' places in the layer."""
        texts = tokenize(self.tokenizer, batch, self.options["max_tokens"])
        limit = self.options["max_label_tokens"]
        targets = [_spell(self.tokenizer, labels)[:limit] for _, labels in batch]
        inputs = [torch.tensor([0, *target[:-1]]) for target in targets]
        outputs = [
            torch.tensor([self.letters.setdefault(token, len(self.letters)) for token in target])
            for target in targets
        ]
        pad = torch.nn.utils.rnn.pad_sequence
        return texts, pad(inputs, True), pad(outputs, True, _PADDING)

    def run_epoch(self) -> None:
        for texts, inputs, outputs in self.batches:
            with torch.autocast("cpu", enabled=self.options["mixed_precision"]):
                states = self.model(**texts, decoder_input_ids=inputs, use_cache=False)[0]
                loss = torch.nn.functional.cross_entropy(self.head(states).transpose(1, 2), outputs)
            self.optimiser.zero_grad()
            loss.backward()
            torch.nn.utils.clip_grad_norm_(self.weights, self.options["clip_norm"])
            self.optimiser.step()


def training(
    checkpoint: str, options: dict[str, Any], batches: Batches, threads: int
) -> Callable[[], Any]:
    """Return an attempt at tuning the model."""
    return fastest_of(Learner(checkpoint, options, batches).run_epoch, options["epochs"], threads)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    serve(download, thin, measure, generation, translation, training)
