"""Run one phase of one peer in this process, and write its figures as JSON."""

import argparse
import importlib
import json
import os
from pathlib import Path
from typing import Any

from mlcbench import peer_input
from mlcbench.measuring import best_prediction, peak_memory, reset_own_peak_memory, timed
from mlcbench.peers.interface import Peer, Stopwatch, TrainingSet


def _train(peer: Peer, input_folder: Path) -> dict[str, Any]:
    labels = peer_input.read_labels(input_folder / peer_input.TRAIN_LABELS)
    rows = TrainingSet(
        texts=peer_input.read_texts(input_folder / peer_input.TRAIN_TEXTS),
        labels=labels,
        label_count=1 + max(label for row in labels for label in row),
    )
    reset_own_peak_memory()
    start_bytes = peak_memory(os.getpid())
    stopwatch = Stopwatch()
    peer.train(rows, stopwatch)
    peak_bytes = peak_memory(os.getpid())
    peer.save()
    return {"seconds": stopwatch.seconds, "start_bytes": start_bytes, "peak_bytes": peak_bytes}


def _load(peer: Peer) -> dict[str, Any]:
    seconds, _ = timed(peer.load)
    return {"seconds": seconds}


def _predict(peer: Peer, input_folder: Path, repeats: int) -> dict[str, Any]:
    texts = peer_input.read_texts(input_folder / peer_input.TEST_TEXTS)
    peer.load()
    peer.optimise()
    seconds, predictions = best_prediction(repeats, lambda: peer.predict(texts))
    return {"seconds": seconds, "rankings": peer.rankings(predictions)}


def main() -> None:
    """Import only the peer that was asked for, since no other is installed here."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapter", help="module:class, within this package")
    parser.add_argument("phase", choices=["train", "load", "predict"])
    parser.add_argument("--repeats", type=int, required=True)
    for option in ("--input", "--model", "--scratch", "--figures"):
        parser.add_argument(option, type=Path, required=True)
    args = parser.parse_args()

    module, _, name = args.adapter.partition(":")
    adapter = getattr(importlib.import_module(f"mlcbench.peers.{module}"), name)
    peer = adapter(args.model, args.scratch)
    if args.phase == "train":
        figures = _train(peer, args.input)
    elif args.phase == "load":
        figures = _load(peer)
    else:
        figures = _predict(peer, args.input, args.repeats)
    args.figures.write_text(json.dumps(figures))


if __name__ == "__main__":
    main()
