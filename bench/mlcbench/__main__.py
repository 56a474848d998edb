"""Measure mlcseq beside its peers. Markdown goes to standard output, progress to standard error."""

import argparse
import dataclasses
import json
import math
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from mlcbench.chart import svg
from mlcbench.datasets import DataError, DataSet, read_examples
from mlcbench.environment import describe_environment
from mlcbench.generated_sets import SIZES, check_names, select_sets
from mlcbench.measure_extension import measure_extension
from mlcbench.measure_peer import measure_peer
from mlcbench.neural.methods import METHODS, measure_method
from mlcbench.peer_input import label_names
from mlcbench.processes import CHECKOUT, MeasurementError
from mlcbench.report import markdown
from mlcbench.results import RunResult, SetResult
from mlcbench.systems import SYSTEMS, Choice, ExtensionSystem, System, parse_choice
from mlcbench.workload import Workload


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def _scale(text: str) -> float:
    try:
        scale = float(text)
    except ValueError:
        scale = math.nan
    if not 0 < scale <= 1000:
        raise argparse.ArgumentTypeError(f"{text} is not a number above 0 and up to 1000")
    return scale


def _choice(text: str) -> Choice:
    try:
        return parse_choice(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(error) from error


def _parse_arguments() -> argparse.Namespace:
    names = [system.name for system in SYSTEMS]
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "data",
        nargs="?",
        type=Path,
        help="a folder with train.tsv[.xz] and test.tsv[.xz], or such folders",
    )
    parser.add_argument(
        "--sets",
        nargs="+",
        default=[],
        metavar="SET",
        help=f"default: all in the folder. These are generated: {' '.join(SIZES)}",
    )
    parser.add_argument(
        "--systems",
        nargs="+",
        type=_choice,
        metavar="SYSTEM[:SET,...]",
        help=f"default: {' '.join(names)}, or none with --neural",
    )
    parser.add_argument(
        "--neural",
        nargs="+",
        choices=METHODS,
        default=[],
        metavar="METHOD",
        help=f"compare the speed of these methods with their peers': {' '.join(METHODS)}",
    )
    parser.add_argument(
        "--scale",
        type=_scale,
        default=1,
        metavar="FACTOR",
        help="multiplies the rows of the neural comparisons (default: %(default)s)",
    )
    parser.add_argument(
        "--trained",
        type=Path,
        metavar="FILE",
        help="also time this model of hia_t5, which bench/experiment --keep wrote",
    )
    parser.add_argument(
        "--repeats",
        type=_positive,
        default=5,
        help="the most attempts at a short measurement (default: %(default)s)",
    )
    parser.add_argument(
        "--time-limit",
        type=_positive,
        default=600,
        metavar="SECONDS",
        help="for one statement, or one process of a peer (default: %(default)s)",
    )
    parser.add_argument(
        "--skip-serving",
        action="store_true",
        help="leave out the trigger, the many connections and the million predictions",
    )
    parser.add_argument(
        "--whole-taxonomy",
        action="store_true",
        help="keep the labels that no training row has, which may give away the test rows' labels",
    )
    parser.add_argument(
        "--json",
        type=Path,
        default=CHECKOUT / "build" / "bench.json",
        metavar="FILE",
        help="where to write the unrounded figures (default: build/bench.json)",
    )
    parser.add_argument(
        "--chart",
        type=Path,
        default=CHECKOUT / "build" / "bench.svg",
        metavar="FILE",
        help="where to draw the chart (default: build/bench.svg)",
    )
    args = parser.parse_args()
    if args.systems is None:
        args.systems = [] if args.neural else [Choice(system) for system in SYSTEMS]
    return args


def _systems(choices: Iterable[Choice]) -> list[System]:
    chosen = [choice.system for choice in choices]
    return [system for system in SYSTEMS if system in chosen]


@contextmanager
def _measuring(name: str, result: SetResult) -> Iterator[None]:
    print(f"{result.name}: {name}", file=sys.stderr)
    try:
        yield
    except MeasurementError as error:
        print(*getattr(error, "__notes__", []), error, sep="\n", file=sys.stderr)
        result.failures[name] = str(error)


def _measure_system(system: System, workload: Workload, result: SetResult) -> None:
    with _measuring(system.name, result):
        if isinstance(system, ExtensionSystem):
            result.figures[system.name] = measure_extension(system, workload)
        else:
            result.figures[system.name] = measure_peer(system, workload)


def _measure_set(files: DataSet, args: argparse.Namespace) -> SetResult:
    train, test = read_examples(files.train), read_examples(files.test)
    result = SetResult(files.name, len(train), len(test), len(label_names(train)))
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        workload = Workload(
            files,
            train,
            test,
            args.repeats,
            args.time_limit,
            Path(folder),
            with_serving=not args.skip_serving,
            trim_taxonomy=not args.whole_taxonomy,
        )
        for system in _systems(choice for choice in args.systems if choice.covers(files.name)):
            _measure_system(system, workload, result)
        for name in args.neural:
            with _measuring(name, result):
                for race in measure_method(METHODS[name], workload, args.scale, args.trained):
                    result.races.append(race)
    return result


def _write_files(args: argparse.Namespace, run: RunResult) -> None:
    for path in (args.json, args.chart):
        path.parent.mkdir(parents=True, exist_ok=True)
    args.json.write_text(json.dumps(dataclasses.asdict(run), indent=2) + "\n")
    if chart := svg(run.sets):
        args.chart.write_text(chart, encoding="utf-8")


def main() -> int:
    """Return 1 if mlcseq itself could not be measured."""
    args = _parse_arguments()
    systems = _systems(args.systems)
    # A misspelt set would otherwise drop its system without a word.
    check_names(args.data, [name for choice in args.systems for name in choice.sets])
    data_sets = select_sets(args.data, args.sets)
    packages = [package for name in args.neural for package in METHODS[name].packages]
    run = RunResult(describe_environment(systems, packages))
    run.environment["taxonomy"] = "whole" if args.whole_taxonomy else "trimmed to training labels"
    # Writing early and often finds a bad path at once, and keeps an interrupted run's sets.
    _write_files(args, run)
    for files in data_sets:
        run.sets.append(_measure_set(files, args))
        _write_files(args, run)
    print(markdown(run))
    own = [system.name for system in systems if isinstance(system, ExtensionSystem)] + args.neural
    return int(any(name in result.failures for result in run.sets for name in own))


if __name__ == "__main__":
    # Unwind on SIGTERM as on Ctrl-C, so that no server or peer is left running.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.exit(main())
    except (DataError, OSError) as error:
        sys.exit(f"bench/run: {error}")
    except KeyboardInterrupt:
        sys.exit("bench/run: interrupted")
