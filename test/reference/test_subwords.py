"""Token ids, against those of the tokenizers library."""

import json
import lzma
import os
import random
import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest
from mlcbench.copy_format import parse_row
from tokenizers import Tokenizer

import hub
import tiny_tokenizers as tiny

ROOT = Path(__file__).parents[2]
PROGRAM = "build/print_subwords"
NO_LIMIT = 10**8

# One of each pipeline. Each goes through every code point.
PIPELINES = [
    "google-bert/bert-base-uncased",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "xlnet",
    "answerdotai/ModernBERT-base",
]
MODELS = [
    *PIPELINES,
    "google-t5/t5-small",
    "google/flan-t5-small",
    "sentence-transformers/all-MiniLM-L6-v2",
]
RELATIVES = [
    "sentence-transformers/all-mpnet-base-v2",
    "distilbert/distilbert-base-uncased",
    "google-bert/bert-base-multilingual-cased",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
]
VARIANTS = {
    "wordpiece": tiny.wordpiece(),
    "byte_pairs": tiny.byte_pairs(),
    "unigram": tiny.unigram(),
    "tiny_xlnet": tiny.xlnet(),
    "stripping": tiny.stripping(),
    "spaces": tiny.wordpiece() | {"pre_tokenizer": {"type": "WhitespaceSplit"}},
    "nfkc": tiny.byte_pairs() | {"normalizer": {"type": "NFKC"}},
    "prefix_space": tiny.byte_pairs()
    | {"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": True, "trim_offsets": True}},
    "unmarked": tiny.unigram()
    | {
        "normalizer": {"type": "Strip", "strip_left": True, "strip_right": True},
        "pre_tokenizer": {"type": "Metaspace", "replacement": "e", "prepend_scheme": "never"},
        "post_processor": None,
    },
}

# Characters of Unicode 8 whose category has changed since.
RECLASSIFIED = {0x166D, 0x1734, 0x1885, 0x1886, 0x1CF2, 0x1CF3, 0xA9BD, 0x111C9}


def write_tokenizer(name: str, contents: tiny.Json) -> Path:
    folder = ROOT / "build/test/reference/tokenizers" / name
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(contents))
    return folder


@cache
def folder_of(name: str) -> Path:
    if name in VARIANTS:
        return write_tokenizer(name, VARIANTS[name])
    if name != "xlnet":
        return hub.download_tokenizer(name)
    # XLNet's steps round T5's vocabulary and character map, which are of the same make.
    t5 = json.loads((folder_of("google-t5/t5-small") / "tokenizer.json").read_bytes())
    xlnet = tiny.xlnet()
    steps = [
        t5["normalizer"] if s == tiny.CHARMAP else s for s in xlnet["normalizer"]["normalizers"]
    ]
    return write_tokenizer(
        name, xlnet | {"model": t5["model"], "normalizer": tiny.sequence(*steps)}
    )


@cache
def library_tokenizer(name: str) -> Tokenizer:
    tokenizer = Tokenizer.from_file(str(folder_of(name) / "tokenizer.json"))
    tokenizer.no_padding()
    return tokenizer


def our_ids(folder: Path, texts: list[str], limit: int = NO_LIMIT) -> list[list[int]]:
    output = subprocess.check_output(
        [ROOT / PROGRAM, folder, str(limit)], input="".join(f"{text}\0" for text in texts).encode()
    )
    return [list(map(int, line.split())) for line in output.splitlines()]


def differing(name: str, texts: list[str], limit: int = NO_LIMIT) -> list[str]:
    tokenizer = library_tokenizer(name)
    tokenizer.enable_truncation(limit)
    ours = our_ids(folder_of(name), texts, limit)
    return [
        text
        for text, ids in zip(texts, ours, strict=True)
        if ids != tokenizer.encode_batch_fast([text])[0].ids
    ]


def awkward_texts() -> list[str]:
    """The stored texts, and seeded jumbles of their parts."""
    chooser = random.Random(0)
    source = " ".join(tiny.TEXTS)
    parts = [*source, *source.split(" ") * 3, *" " * 100, " " * 150, "\u200b" * 50, "\u0301" * 70]
    lengths = [chooser.choice([2, 5, 20, 100]) for _ in range(1000)]
    return tiny.TEXTS + ["".join(chooser.choices(parts, k=length)) for length in lengths]


@pytest.fixture(scope="module", autouse=True)
def program() -> None:
    subprocess.run(["make", "--silent", "-C", ROOT, PROGRAM], check=True)


def test_stored_files_are_current() -> None:
    stored = {path.name: path.read_text(encoding="utf-8") for path in tiny.FOLDER.iterdir()}
    assert stored == tiny.make_files()


@pytest.mark.parametrize("name", [*MODELS, *RELATIVES, *VARIANTS])
@pytest.mark.parametrize("limit", [NO_LIMIT, 12])
def test_awkward_text(name: str, limit: int) -> None:
    assert differing(name, awkward_texts(), limit) == []


@pytest.mark.parametrize("name", PIPELINES[:2])
def test_bare_vocabulary(name: str, tmp_path: Path) -> None:
    for file in ["vocab.txt", "tokenizer_config.json"]:
        shutil.copy(folder_of(name) / file, tmp_path)
    assert our_ids(tmp_path, awkward_texts()) == our_ids(folder_of(name), awkward_texts())


@pytest.mark.skipif(not os.environ.get("DATA"), reason="DATA names no folder of data sets")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("data_set", ["debtags", "tib-sid", "duee-zh"])
def test_real_text(name: str, data_set: str) -> None:
    with lzma.open(Path(os.environ["DATA"], data_set, "test.tsv.xz")) as lines:
        texts = [parse_row(line)[1] or "" for line in lines]
    assert texts
    assert differing(name, texts) == []


@cache
def unicode_8() -> set[int]:
    script = r"print qq($_\n) for grep { chr =~ /\p{Present_In=8.0}/ } 0 .. 0x10FFFF"
    return set(map(int, subprocess.check_output(["perl", "-e", script]).split()))


@pytest.mark.parametrize("name", PIPELINES)
def test_every_code_point(name: str) -> None:
    """Some of the library's tables stop at Unicode 8, so only later characters may differ."""
    words = [f"a{chr(code)}'s" for code in range(1, 0x110000) if not 0xD800 <= code < 0xE000]
    blocks = [" ".join(words[start : start + 64]) for start in range(0, len(words), 64)]
    suspects = {
        block: [block[at : at + 4] for at in range(0, len(block), 5)]
        for block in differing(name, blocks)
    }
    wrong = set(differing(name, [word for block in suspects.values() for word in block]))
    codes = {ord(word[1]) for word in wrong}
    print(f"{name}: {len(codes)} code points differ")
    assert all(wrong.intersection(block) for block in suspects.values())
    assert codes & unicode_8() <= RECLASSIFIED
