"""Measure learning in use: examples, new labels, their cost, mlc_review and mlc_suspects."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from mlcbench.checkouts import stage
from mlcbench.command import run_main
from mlcbench.datasets import DataSet, find_data_sets
from mlcbench.learning_parts import PARTS, Trial
from mlcbench.loaded_set import loaded_set
from mlcbench.processes import CHECKOUT
from mlcbench.report import table

_SETS = ["banking77", "clinc150", "debtags"]
_EFFORTS = ["plain", "fast", "balanced", "best"]
_KEEP_IN_SCOPE = "DELETE FROM train WHERE labels = '{}'; DELETE FROM test WHERE labels = '{}'"
_IS_SINGLE_LABEL = "SELECT max(cardinality(labels)) = 1 FROM train"


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/learning", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets")
    parser.add_argument("checkpoint", type=Path, nargs="?", help="a Hugging Face folder")
    parser.add_argument("--pretrained", type=Path, metavar="CHECKPOINT", help="the same")
    parser.add_argument("--sets", nargs="+", default=_SETS, metavar="SET")
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=list(PARTS))
    parser.add_argument(
        "--efforts",
        nargs="+",
        choices=_EFFORTS,
        help="plain has no checkpoint; default: plain, and with a checkpoint fast too",
    )
    parser.add_argument("--seeds", type=int, default=3, help="how many draws of rows are averaged")
    parser.add_argument(
        "--validation", action="store_true", help="score a fifth of train, and leave test unseen"
    )
    args = parser.parse_args()
    args.checkpoint = args.checkpoint or args.pretrained
    args.efforts = args.efforts or (["plain", "fast"] if args.checkpoint else ["plain"])
    if not args.checkpoint and set(args.efforts) != {"plain"}:
        parser.error("an effort other than plain needs a checkpoint")
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    return args


def _measure_set(files: DataSet, args: argparse.Namespace) -> Iterator[list[str]]:
    with loaded_set(files, args.checkpoint, args.validation) as connection:
        connection.execute(_KEEP_IN_SCOPE)
        is_single_label = connection.execute(_IS_SINGLE_LABEL).fetchall()[0][0]
        for effort in args.efforts:
            trial = Trial(connection, effort, is_single_label, range(args.seeds))
            for figure in (figure for part in args.parts for figure in PARTS[part](trial)):
                cells = [files.name, effort, *figure]
                print(" | ".join(cells), file=sys.stderr)
                yield cells


def main() -> None:
    """Print a Markdown table. Its rows go to standard error as they come."""
    args = _parse_arguments()
    sets = find_data_sets(args.data, args.sets)
    stage(CHECKOUT)
    header = ["set", "effort", "figure", "measured", "against", "outcome", "goal"]
    rows = [row for files in sets for row in _measure_set(files, args)]
    print(table(header, rows, text_columns=3))


if __name__ == "__main__":
    run_main("learning", main, ValueError)
