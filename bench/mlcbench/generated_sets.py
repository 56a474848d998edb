"""The sets that a run can name without a data folder, and the cache that keeps them."""

import hashlib
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from mlcbench import generator
from mlcbench.datasets import DataError, DataSet, find_data_sets
from mlcbench.generator import Size
from mlcbench.venvs import cache_folder

SIZES = {
    "zipf-10k": Size(rows=10_000, labels=5_000, test_rows=2_000),
    "zipf-100k": Size(rows=100_000, labels=50_000, test_rows=20_000),
    "zipf-1m": Size(rows=1_000_000, labels=500_000, test_rows=20_000),
    "zipf-3m": Size(rows=3_000_000, labels=3_000_000, test_rows=20_000),
}


def _generated_set(name: str) -> DataSet:
    """Generate the set on first use, and again after any change to the generator."""
    recipe = Path(generator.__file__).read_bytes() + repr(SIZES[name]).encode()
    folder = cache_folder() / f"data-{hashlib.sha256(recipe).hexdigest()[:12]}" / name
    if not folder.exists():
        print(f"Generating {name} in {folder}", file=sys.stderr)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # An interrupted run must not leave half a set to be found later.
        with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
            partial = Path(temporary) / name
            partial.mkdir()
            generator.generate(partial, SIZES[name])
            partial.rename(folder)
    return find_data_sets(folder, [])[0]


def check_names(folder: Path | None, names: Sequence[str]) -> None:
    """Raise DataError for a name that is neither a generated set's nor in the folder."""
    stored = [name for name in names if name not in SIZES]
    if stored and folder is None:
        raise DataError(f"{stored[0]} needs a data folder; only {', '.join(SIZES)} are generated")
    if folder is not None:
        find_data_sets(folder, stored)


def select_sets(folder: Path | None, names: Sequence[str]) -> list[DataSet]:
    """Return the named sets in that order, or with no name, all that the folder has."""
    check_names(folder, names)
    stored = {data.name: data for data in find_data_sets(folder, [])} if folder else {}
    if not names and not stored:
        raise DataError(f"give a data folder, or name one of the sets {', '.join(SIZES)}")
    if not names:
        return list(stored.values())
    return [_generated_set(name) if name in SIZES else stored[name] for name in names]
