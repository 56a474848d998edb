"""Measure linear with a pretrained model beside Python peers, from a few examples or from all."""

import argparse
import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from psycopg.errors import Diagnostic

from mlcbench.checkouts import stage
from mlcbench.command import run_main
from mlcbench.copy_format import parse_row
from mlcbench.datasets import (
    DataError,
    DataSet,
    find_data_sets,
    find_file,
    read_examples,
    read_lines,
)
from mlcbench.meaning_figures import TEACHER, Answers, Run, accuracy, ratios
from mlcbench.meaning_peers import TIME_LIMIT_SECONDS, PeerProgram, peer_programs
from mlcbench.measuring import timed
from mlcbench.neural.race import Attempt, Heat, run_heat
from mlcbench.processes import CHECKOUT
from mlcbench.report import table
from mlcbench.server import Connection, load_table, loaded_server
from mlcbench.stored_models import import_checkpoint
from mlcbench.venvs import cache_folder
from mlcbench.workload import Workload

_OPTIONS: dict[str, dict[str, str]] = {
    "plain": {},
    "plain-fast": {"effort": "fast"},
    "taught": {},
    **{name: {"pretrained": "encoder", "effort": name} for name in ("fast", "balanced", "best")},
}
_PEERS = ("logistic", "logistic-int8", "setfit")
_QUICK = ("plain", "plain-fast", "taught", "fast")

_FEW_SHOT = """
    plain:5 plain:10 plain:all plain-fast:5 plain-fast:10 plain-fast:all
    fast:5 fast:10 fast:all fast:5+ fast:10+ balanced:5 balanced:10 balanced:all
    best:5+ best:10+ best:all best:names logistic:5 logistic:10 logistic:all logistic-int8:all"""
_BESIDE_PEER = "balanced:all logistic:all"
_WITH_AND_WITHOUT = "plain-fast:all fast:all"
_USUAL_RUNS = {
    "banking77": _FEW_SHOT + " taught:5+",
    "clinc150": _FEW_SHOT,
    "nlupp-banking": _BESIDE_PEER,
    "goemotions": _BESIDE_PEER,
    "ohsumed": _WITH_AND_WITHOUT,
    "wordnet": _WITH_AND_WITHOUT,
}
_MULTILINGUAL_SET = "sib200"
_LANGUAGES = ("eng_Latn", "deu_Latn", "rus_Cyrl", "zho_Hans")

_ROUNDS = 3
# The quick systems are timed on more rows, or the statement itself would be much of their time.
_QUICK_ROWS, _ENCODED_ROWS = 3000, 300
_ENCODING_PHASE = "encoding the rows"

_TRAIN = "SELECT seconds FROM mlc_train(%s, %s, taxonomy => %s, options => %s)"
_NAMES = "SELECT DISTINCT unnest(labels) AS label FROM train"
_UNLABELLED = " UNION ALL SELECT body, NULL FROM train"
_ANSWER = """
    SELECT label, coalesce(score, 0), mlc_tags(body, %(model)s)
    FROM test LEFT JOIN LATERAL mlc_scores(body, 1, %(model)s) ON true ORDER BY line"""
_SAMPLE = f"""
    CREATE TABLE sample AS
    SELECT body FROM test WHERE labels <> '{{}}' ORDER BY md5(id) LIMIT {_QUICK_ROWS}"""
_PREDICT = """
    SELECT count(mlc_predict(body, 5, %s)) FROM (SELECT body FROM sample LIMIT %s) AS some_rows"""


def parse_runs(words: Sequence[str]) -> list[Run]:
    """Return each run once. A taught one follows its teacher's, and the one that it improves on."""
    runs: list[Run] = []
    for word in words:
        system, _, rows = word.partition(":")
        if system not in (*_OPTIONS, *_PEERS):
            raise ValueError(f"{word} does not start with one of {', '.join([*_OPTIONS, *_PEERS])}")
        forms = "5 10 all" if system in _PEERS else "5 10 all 5+ 10+ names"
        if rows not in forms.split():
            raise ValueError(f"{word} does not end with a colon and one of {forms}")
        run = Run(system, rows)
        if system == "taught":
            runs += map(run.on_labelled_rows, ("plain", TEACHER))
        runs.append(run)
    return list(dict.fromkeys(runs))


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/meaning", description=__doc__)
    parser.add_argument("data", type=Path, help="a folder of sets")
    parser.add_argument("pretrained", type=Path, help="a Hugging Face folder")
    parser.add_argument(
        "--multilingual",
        type=Path,
        metavar="FOLDER",
        help=f"the model for {_MULTILINGUAL_SET}, which this adds to the default sets",
    )
    parser.add_argument(
        "--sets", nargs="+", metavar="SET", help=f"default: {' '.join(_USUAL_RUNS)}"
    )
    parser.add_argument(
        "--runs",
        nargs="+",
        metavar="SYSTEM:ROWS",
        help=f"a system is one of {' '.join([*_OPTIONS, *_PEERS])}; the rows are 5, 10, all or "
        "names, and + adds the unlabelled rows; by default each set has runs that suit it",
    )
    return parser.parse_args()


def in_language(files: DataSet, language: str, folder: Path) -> DataSet:
    """Copy one language's rows to the folder. The file "columns" starts with id and language."""
    columns = find_file(files.train.parent, "columns")
    if not columns:
        raise DataError(f"{files.name} has no columns.tsv[.xz] to give its rows' languages")
    ids = {row[0] for row in map(parse_row, read_lines(columns)) if row[1] == language}
    train, test = folder / "train.tsv", folder / "test.tsv"
    for source, copy in ((files.train, train), (files.test, test)):
        copy.write_bytes(b"".join(row for row in read_lines(source) if parse_row(row)[0] in ids))
    return replace(files, name=f"{files.name} {language}", train=train, test=test)


def _training_file(files: DataSet, run: Run) -> tuple[str, Path]:
    name = "train" + run.rows.rstrip("+") if run.rows[0].isdigit() else "train"
    path = find_file(files.train.parent, name)
    if not path:
        raise DataError(f"{run} needs {name}.tsv[.xz], which {files.name} lacks")
    return name, path


def encoding_seconds(notices: Sequence[tuple[float, str]]) -> float:
    """Return how long the reports of progress, each with its time, said that the encoder ran."""
    return sum(
        end - start for (start, text), (end, _) in pairwise(notices) if _ENCODING_PHASE in text
    )


def _model(run: Run) -> str:
    return re.sub(r"\W", "_", str(run))


def _own_answers(connection: Connection, run: Run, labelled: str) -> Answers:
    options = _OPTIONS[run.system]
    if run.system == "taught":
        options = {"teacher": _model(run.on_labelled_rows(TEACHER))}
    query = f"SELECT body, labels FROM {labelled}" + (_UNLABELLED if "+" in run.rows else "")
    source = (None, _NAMES) if run.rows == "names" else (query, None)
    notices: list[tuple[float, str]] = []

    def record(notice: Diagnostic) -> None:
        notices.append((time.perf_counter(), notice.message_primary or ""))

    connection.add_notice_handler(record)
    trained = connection.execute(_TRAIN, (_model(run), *source, json.dumps(options)))
    connection.remove_notice_handler(record)
    labels, scores, tags = zip(*connection.execute(_ANSWER, {"model": _model(run)}), strict=True)
    seconds = trained.fetchall()[0][0]
    return Answers(seconds, labels, scores, tags, encoding_seconds=encoding_seconds(notices))


def _predicting(connection: Connection, run: Run, count: int) -> tuple[float, None]:
    # The first call opens the model, if the others have pushed it out of the cache.
    connection.execute(_PREDICT, (_model(run), 1))
    seconds, _ = timed(partial(connection.execute, _PREDICT, (_model(run), count)))
    return seconds, None


def _row_seconds(
    connection: Connection, runs: Sequence[Run], peers: Mapping[str, PeerProgram]
) -> dict[Run, float]:
    """Time the systems in turns. Logistic regression is charged for its encoder alone."""
    connection.execute(_SAMPLE)
    texts = [body for (body,) in connection.execute("SELECT body FROM sample")]
    names = {run: run.system if run.system in peers else str(run) for run in runs}
    entrants: dict[str, Attempt] = {}
    counts: dict[Run, int] = {}
    with ExitStack() as stack:
        for run in (run for run in runs if run.system != "setfit"):
            counts[run] = len(texts) if run.system in _QUICK else min(len(texts), _ENCODED_ROWS)
            if run.system in _OPTIONS:
                entrants[names[run]] = partial(_predicting, connection, run, counts[run])
            elif names[run] not in entrants:
                encoding = peers[run.system].encoding(texts[: counts[run]])
                entrants[names[run]] = stack.enter_context(encoding)
        race = run_heat(Heat("timing", len(texts), entrants, [], lambda _: {}, _ROUNDS), _ROUNDS)
    return {run: min(race.seconds[names[run]]) / count for run, count in counts.items()}


def _cells(values: Sequence[float | None], places: Sequence[int]) -> list[str]:
    pairs = zip(values, places, strict=True)
    return ["" if value is None else f"{value:.{digits}f}" for value, digits in pairs]


@dataclass
class _Report:
    figures: list[list[str]] = field(default_factory=list)
    ratios: list[list[str]] = field(default_factory=list)

    def measure(
        self, files: DataSet, checkpoint: Path, runs: Sequence[Run], folder: Path, with_times: bool
    ) -> dict[Run, float]:
        """Add a set's rows to both tables, and return each run's P@1."""
        peers = peer_programs(checkpoint)
        for run in (run for run in runs if run.system not in (*_OPTIONS, *peers)):
            print(f"{run} is left out: this model has no known ONNX export", file=sys.stderr)
        runs = [run for run in runs if run.system in (*_OPTIONS, *peers)]
        sources = {run: _training_file(files, run) for run in runs}
        test = read_examples(files.test)
        workload = Workload(files, [], test, 1, TIME_LIMIT_SECONDS, folder)
        answers: dict[Run, Answers] = {}
        with (
            loaded_server(workload, "mlcseq.progress_interval = 0") as server,
            server.connect() as connection,
        ):
            import_checkpoint(connection, "encoder", checkpoint)
            for name, path in set(sources.values()) - {("train", files.train)}:
                load_table(connection, name, path)
            for run, (name, path) in sources.items():
                if run.system in peers:
                    answers[run] = peers[run.system].answers(read_examples(path), test)
                else:
                    answers[run] = _own_answers(connection, run, name)
                print(files.name, run, accuracy(answers[run], workload.truth), file=sys.stderr)
            row_seconds = _row_seconds(connection, runs, peers) if with_times else {}
        figures = {run: accuracy(answers[run], workload.truth) for run in runs}
        for run, own in answers.items():
            title = peers[run.system].title if run.system in peers else run.system
            micros = 1e6 * row_seconds[run] if run in row_seconds else None
            cells = _cells([*figures[run], own.seconds, micros], [1, 1, 3, 3, 1, 0])
            self.figures.append([files.name, title + " (kept)" * own.kept, run.rows, *cells])
        for run, title, value in ratios(answers, row_seconds, workload.truth):
            self.ratios.append([files.name, str(run), title, f"{value:.2f}"])
        return {run: own.precision_at_1 for run, own in figures.items()}

    def measure_languages(self, files: DataSet, checkpoint: Path, runs: Sequence[Run]) -> None:
        """Train and test within each language, and add the mean P@1."""
        found = []
        for language in _LANGUAGES:
            with _scratch_folder() as folder:
                rows = in_language(files, language, folder)
                found.append(self.measure(rows, checkpoint, runs, folder, with_times=False))
        for run in found[0]:
            mean = fmean(by_run[run] for by_run in found)
            self.figures.append([f"{files.name} mean", *run, f"{mean:.1f}", *[""] * 5])


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="mlcseq-bench-") as folder:
        yield Path(folder)


def main() -> None:
    """Print two Markdown tables. Accuracy goes to standard error as it comes."""
    args = _parse_arguments()
    names = args.sets or [*_USUAL_RUNS, *([_MULTILINGUAL_SET] if args.multilingual else [])]
    plan = [
        (files, parse_runs(args.runs or _USUAL_RUNS.get(files.name, _BESIDE_PEER).split()))
        for files in find_data_sets(args.data, names)
    ]
    stage(CHECKOUT)
    report = _Report()
    for files, runs in plan:
        if files.name == _MULTILINGUAL_SET:
            report.measure_languages(files, args.multilingual or args.pretrained, runs)
        else:
            with _scratch_folder() as folder:
                report.measure(files, args.pretrained, runs, folder, with_times=True)
    header = ["set", "system", "rows", "P@1", "micro-F1", "calibration error", "out-of-scope AUROC"]
    print(table([*header, "training s", "µs a row"], report.figures, text_columns=3))
    if any(row[1].endswith("(kept)") for row in report.figures):
        print(f"\nKept: all but the time a row is from an earlier run, saved in {cache_folder()}.")
    if report.ratios:
        print("\n" + table(["set", "run", "figure", "ratio"], report.ratios, text_columns=3))


if __name__ == "__main__":
    run_main("meaning", main, ValueError)
