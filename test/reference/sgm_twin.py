"""SGM in PyTorch, from the equations at the top of src/methods/sgm/network.c.

test_sgm.py checks the C network against it, and the benchmark times it, so it is written for speed
as well as for reading. Word 0 is the unknown word, and the last class ends a sequence.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

ATTENTIONS = ("additive", "bilinear")
SCHEDULES = ("linear", "cosine", "halving", "constant")
EPSILON = 1e-8
SECOND_DECAY = 0.999


@dataclass(frozen=True)
class Settings:
    """The sizes that the rows decide, and then options of the method sgm."""

    word_count: int
    label_count: int
    embedding_size: int
    encoder_size: int
    encoder_layers: int
    decoder_size: int
    decoder_layers: int
    attention: str
    global_embedding: bool
    mask: bool
    max_labels: int
    beam: int
    epochs: int
    batch_size: int
    learning_rate: float
    embedding_rate_factor: float
    schedule: str
    warmup: float
    weight_decay: float
    clip_norm: float
    dropout: float = 0
    word_dropout: float = 0

    @classmethod
    def pick(cls, options: dict[str, Any]) -> Self:
        """Take the settings from options that may hold others."""
        return cls(**{field.name: options[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Row:
    words: list[int]
    labels: list[int]
    """In the order to emit them, without the end."""
    weight: float = 1


@dataclass
class Memory:
    """What the decoder attends to, for each text. Hypotheses about one text share one row."""

    values: Tensor  # [texts, words, 2 encoder_size]
    keys: Tensor  # [texts, words, any]
    padding: Tensor | None  # [texts, 1, words]: 0 for a word, and -inf past the last

    def first(self, count: int) -> "Memory":
        padding = None if self.padding is None else self.padding[:count]
        return Memory(self.values[:count], self.keys[:count], padding)


@dataclass
class State:
    """The decoder between two steps, with a row for each hypothesis."""

    layers: list[tuple[Tensor, Tensor]]
    context: Tensor
    barred: Tensor  # [hypotheses, classes]: -inf for what the mask forbids, and else 0
    logits: Tensor

    def pick(self, rows: Tensor | slice) -> "State":
        layers = [(hidden[rows], cell[rows]) for hidden, cell in self.layers]
        return State(layers, self.context[rows], self.barred[rows], self.logits[rows])


@dataclass(frozen=True)
class Generated:
    labels: list[int]
    log_prob: float
    expanded: int
    """How many hypotheses went through the decoder."""


def pad(lists: Sequence[list[int]], width: int, fillers: Sequence[int]) -> Tensor:
    pairs = zip(lists, fillers, strict=True)
    return torch.tensor([ids + [filler] * (width - len(ids)) for ids, filler in pairs])


class Unpadded:
    """What depends on where the texts end, for [texts, words, any]. These are of one length."""

    padding: Tensor | None = None

    def reverse(self, values: Tensor) -> Tensor:
        return values.flip(1)

    def last(self, values: Tensor) -> Tensor:
        return values[:, -1]

    def mean(self, values: Tensor) -> Tensor:
        return values.mean(1)


class Padded(Unpadded):
    """A text that is turned round keeps its padding at the end."""

    def __init__(self, lengths: list[int]) -> None:
        ends, positions = torch.tensor(lengths)[:, None], torch.arange(max(lengths))
        is_word = positions < ends
        starts = torch.arange(len(lengths))[:, None] * len(positions)
        self.mirrored = starts + torch.where(is_word, ends - 1 - positions, positions)
        self.shares = (is_word / ends)[:, None]
        self.padding = torch.where(is_word, 0.0, -math.inf)[:, None]

    def reverse(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.mirrored.flatten()).view_as(values)

    def last(self, values: Tensor) -> Tensor:
        return values.flatten(0, 1).index_select(0, self.mirrored[:, 0])

    def mean(self, values: Tensor) -> Tensor:
        return torch.bmm(self.shares, values)[:, 0]


class Twin(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        embedding, width = settings.embedding_size, settings.encoder_size
        size, classes = settings.decoder_size, settings.label_count + 1
        encoder_inputs = [embedding] + [2 * width] * (settings.encoder_layers - 1)
        decoder_inputs = [embedding + 2 * width] + [size] * (settings.decoder_layers - 1)
        self.is_additive = settings.attention == "additive"

        self.words = nn.Embedding(settings.word_count, embedding, sparse=True)
        # On a CPU only padded batches reach oneDNN. A bidirectional LSTM would read their padding
        # first, so each direction is an LSTM of its own.
        self.ahead = nn.ModuleList(nn.LSTM(n, width, batch_first=True) for n in encoder_inputs)
        self.back = nn.ModuleList(nn.LSTM(n, width, batch_first=True) for n in encoder_inputs)
        self.bridge = nn.Linear(2 * width, size)
        self.start = nn.Parameter(torch.randn(1, embedding) / 2)
        self.classes = nn.Parameter(torch.randn(classes, embedding) / 2)
        if settings.global_embedding:
            self.gate = nn.Linear(2 * embedding, embedding)
        self.decoder = nn.ModuleList(nn.LSTMCell(n, size) for n in decoder_inputs)
        self.query = nn.Linear(size, width if self.is_additive else 2 * width)
        if self.is_additive:
            self.key = nn.Linear(2 * width, width, bias=False)
            self.probe = nn.Parameter(torch.randn(width) / math.sqrt(width))
        self.readout = nn.Linear(size + 2 * width, size)
        self.output = nn.Linear(size, classes)
        self._initialise()

    def _initialise(self) -> None:
        """Use the C network's spreads, so that both learn at one pace. An LSTM has one bias."""
        for name, weight in self.named_parameters():
            if "bias" in name:
                nn.init.zeros_(weight).requires_grad_("bias_hh" not in name)
            elif name == "words.weight":
                nn.init.normal_(weight, std=0.1)
            elif "weight" in name:
                gain = 0.5 if "weight_hh" in name else 1
                nn.init.normal_(weight, std=gain / math.sqrt(weight.shape[1]))

    def trained_weights(self) -> list[Tensor]:
        """In the order in which mlc_declare_sgm lists them."""

        def lstm(layer: nn.Module) -> list[Tensor]:
            inputs, recurrent, bias, _ = layer.parameters()
            return [inputs, bias, recurrent]

        weights = [self.words.weight]
        for ahead, back in zip(self.ahead, self.back, strict=True):
            weights += lstm(ahead) + lstm(back)
        weights += [*self.bridge.parameters(), self.start, self.classes]
        weights += self.gate.parameters() if self.settings.global_embedding else []
        weights += [weight for layer in self.decoder for weight in lstm(layer)]
        weights += self.query.parameters()
        weights += [self.key.weight, self.probe] if self.is_additive else []
        return [*weights, *self.readout.parameters(), *self.output.parameters()]

    def _drop(self, values: Tensor) -> Tensor:
        return functional.dropout(values, self.settings.dropout) if self.training else values

    def encode(self, texts: Sequence[list[int]]) -> tuple[Memory, State]:
        lengths = [len(text) for text in texts]
        layout = Padded(lengths) if min(lengths) < max(lengths) else Unpadded()
        # Padding with a word that the text has leaves the table's other rows out of the update.
        words = pad(texts, max(lengths), [text[0] for text in texts])
        if self.training and self.settings.word_dropout > 0:
            words = words * (torch.rand(words.shape) >= self.settings.word_dropout)

        h = self.words(words)
        for ahead_layer, back_layer in zip(self.ahead, self.back, strict=True):
            x = self._drop(h)
            ahead = ahead_layer(x)[0]
            back = layout.reverse(back_layer(layout.reverse(x))[0])
            h = torch.cat([ahead, back], 2)
        first = self.bridge(torch.cat([layout.last(ahead), back[:, 0]], 1)).tanh()

        layers = [(first, torch.zeros_like(first))] * len(self.decoder)
        zeros = torch.zeros(len(texts), len(self.classes))
        memory = Memory(h, self.key(h) if self.is_additive else h, layout.padding)
        return memory, State(layers, layout.mean(h), zeros, zeros)

    def _embed(self, last: Tensor, last_logits: Tensor) -> Tensor:
        own = functional.embedding(last, self.classes)
        if not self.settings.global_embedding:
            return own
        mean = last_logits.softmax(1) @ self.classes
        return own.lerp(mean, self.gate(torch.cat([own, mean], 1)).sigmoid())

    def _attend(self, memory: Memory, queries: Tensor) -> Tensor:
        queries = queries.view(len(memory.values), -1, queries.shape[1])
        if self.is_additive:
            scores = (memory.keys[:, None] + queries[:, :, None]).tanh_() @ self.probe
        else:
            scores = torch.bmm(queries, memory.keys.mT)
        if memory.padding is not None:
            scores = scores + memory.padding
        return torch.bmm(scores.softmax(2), memory.values).flatten(0, 1)

    def decode(self, memory: Memory, state: State, last: Tensor | None) -> State:
        """Take one step, after each hypothesis's last label or, with None, from the start."""
        barred = state.barred
        if last is None:
            label = self.start.expand(len(barred), -1)
        else:
            label = self._embed(last, state.logits)
            barred = barred.scatter(1, last[:, None], -math.inf) if self.settings.mask else barred
        s = torch.cat([label, state.context], 1)
        layers = []
        for layer, before in zip(self.decoder, state.layers, strict=True):
            layers.append(layer(self._drop(s), before))
            s = layers[-1][0]
        context = self._attend(memory, self.query(s))
        logits = self.output(self.readout(self._drop(torch.cat([s, context], 1))).tanh())
        return State(layers, context, barred, logits + barred)

    def teach(self, rows: Sequence[Row]) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield each step's logits and targets. The rows with the most labels come first."""
        memory, state = self.encode([row.words for row in rows])
        steps = len(rows[0].labels) + 1
        targets = pad([row.labels for row in rows], steps, [self.settings.label_count] * len(rows))
        for step in range(steps):
            live = sum(len(row.labels) >= step for row in rows)
            if live < len(state.context):
                memory, state = memory.first(live), state.pick(slice(live))
            state = self.decode(memory, state, targets[:live, step - 1] if step > 0 else None)
            yield state.logits, targets[:live, step]

    def loss(self, rows: Sequence[Row]) -> Tensor:
        """The mean cross-entropy of a class, where each counts for its row's weight."""
        rows = sorted(rows, key=lambda row: -len(row.labels))
        logits, targets = zip(*self.teach(rows), strict=True)
        row_weights = torch.tensor([float(row.weight) for row in rows])
        weights = torch.cat([row_weights[: len(step)] for step in targets])
        losses = functional.cross_entropy(torch.cat(logits), torch.cat(targets), reduction="none")
        return losses @ weights / weights.sum()

    def generate(self, words: list[int]) -> Generated:
        """Beam search. It drops a hypothesis once a sequence that has ended is as probable."""
        end = self.settings.label_count
        memory, state = self.encode([words])
        live: list[list[int]] = [[]]
        log_probs, last = torch.zeros(1, 1), None
        best: tuple[list[int], float] = ([], -math.inf)
        expanded = 0
        while True:
            state = self.decode(memory, state, last)
            expanded += len(live)
            totals = state.logits.log_softmax(1) + log_probs
            ended = zip(live, totals[:, end].tolist(), strict=True)
            best = max(best, *ended, key=lambda sequence: sequence[1])
            top, places = totals[:, :end].flatten().topk(min(self.settings.beam, len(live) * end))
            count = sum(log_prob > best[1] for log_prob in top.tolist())
            if count == 0 or len(live[0]) == self.settings.max_labels:
                return Generated(*best, expanded)
            places, log_probs = places[:count], top[:count, None]
            live = [[*live[place // end], place % end] for place in places.tolist()]
            state, last = state.pick(places // end), places % end


class Trainer:
    """AdamW that decays the matrices alone, and Adam on only the words that a batch has."""

    def __init__(self, twin: Twin, batch_count: int) -> None:
        self.twin, self.batch_count, self.steps = twin, batch_count, 0
        self.table = twin.words.weight
        named = [it for it in twin.named_parameters() if it[1].requires_grad]
        named = [it for it in named if it[1] is not self.table]
        self.dense = [weight for _, weight in named]
        matrices = [weight for name, weight in named if "weight" in name]
        plain = [weight for name, weight in named if "weight" not in name]
        groups = [
            {"params": matrices, "weight_decay": twin.settings.weight_decay},
            {"params": plain, "weight_decay": 0},
        ]
        self.adamw = torch.optim.AdamW(groups, eps=EPSILON, fused=True)
        self.sparse_adam = torch.optim.SparseAdam([self.table])

    def _rate(self) -> float:
        settings = self.twin.settings
        total = settings.epochs * self.batch_count
        rising = settings.warmup * total
        if self.steps < rising:
            return settings.learning_rate * min((self.steps + 1) / rising, 1)
        fallen = (self.steps - rising) / (total - rising)
        shares: dict[str, float] = {
            "linear": 1 - fallen,
            "cosine": (1 + math.cos(math.pi * fallen)) / 2,
            "halving": 0.5 ** (self.steps // self.batch_count),
            "constant": 1,
        }
        return settings.learning_rate * shares[settings.schedule]

    def _clip(self) -> float:
        self.table.grad = self.table.grad.coalesce()
        gradients = [weight.grad for weight in self.dense if weight.grad is not None]
        gradients.append(self.table.grad.values())
        norm = float(nn.utils.get_total_norm(gradients))
        if 0 < self.twin.settings.clip_norm < norm:
            for gradient in gradients:
                gradient.mul_(self.twin.settings.clip_norm / norm)
        return norm

    def step(self, rows: Sequence[Row]) -> tuple[float, float]:
        """Learn from a batch. Return its loss, and the gradients' norm before clipping."""
        self.twin.zero_grad()
        loss = self.twin.loss(rows)
        loss.backward()
        norm, rate = self._clip(), self._rate()
        self.steps += 1
        for group in self.adamw.param_groups:
            group["lr"] = rate
        # SparseAdam adds epsilon before it corrects the second moment's bias, and Adam after.
        self.sparse_adam.param_groups[0].update(
            lr=rate * self.twin.settings.embedding_rate_factor,
            eps=EPSILON * math.sqrt(1 - SECOND_DECAY**self.steps),
        )
        self.adamw.step()
        self.sparse_adam.step()
        return loss.item(), norm
