"""Makes a tiny tokenizer of each kind, and the ids that the tokenizers library gives with it.

Run it to rewrite test/unit/tokenizers, which the unit tests and the fuzzers read.
"""

import base64
import json
import math
import struct
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import Any

from tokenizers import Tokenizer

Json = dict[str, Any]

FOLDER = Path(__file__).parents[1] / "unit" / "tokenizers"
MARKER = "\u2581"
CORPUS = (
    "the reader reads the other readers' notes and then rereads them in the rain 1000 000 "
    "It's The Café where we're meeting; naïve straße 中文 한글 σοφός"
)
TEXTS = [
    "",
    " ",
    "the reader rereads the notes",
    "  The  Café,\tit's   naïve! \n\n then ",
    "we'll we're I'M 'd ' 's ''quoted'' ``so`` '''",
    "1000 000 0000 00000 3.14 x²½ ٣",
    "cafe\u0301 e\u0301\u0323 q\u0301\u0323\u0327 \u0301alone \u0130 ΣΟΦΌΣ ẞ ǅ",
    "中文the한글 かﾞ ｶﾞ \U0002b820\U0002b920",
    "ﬁne Ａ\u0301 Ａ\u20d7 ｔhe … \ufdfa ㌖",  # noqa: RUF001
    "a\u00a0b\u3000c\u2028d\x85e\x0bf\x1fg\x7fh\u00adi\u200bj\ufeffk\ufffdl\ue000m\r\nn",
    "👩\u200d💻 🇩🇪🇫 ☺\ufe0f \u0600a ☃☃ the☃",
    f"{MARKER}the{MARKER}{MARKER}rain {MARKER} ##s #",
    "[CLS]the [MASK] <mask>  <mask>\u3000<s></s><unk> <unk>☃ <sep> [mask] <mas",
    "<eat>  \n the<eat><eat> in into in_ (in) éin New York new york NEW\u200b YORKER",
    "re" * 10 + " " + "re" * 11 + " " + "e" * 33,
]


def added_token(content: str, **flags: bool) -> Json:
    names = ["single_word", "lstrip", "rstrip", "normalized", "special"]
    return {"id": 0, "content": content} | dict.fromkeys(names, False) | flags


def added_tokens(specials: list[str]) -> list[Json]:
    return [
        *(added_token(name, special=True) for name in specials),
        added_token("<mask>", special=True, lstrip=True),
        added_token("<eat>", rstrip=True, normalized=True),
        added_token("in", single_word=True),
        added_token("New York", normalized=True),
    ]


def template(*pieces: tuple[str, int], ids: list[str]) -> Json:
    return {
        "type": "TemplateProcessing",
        "single": [
            {"Sequence" if name == "A" else "SpecialToken": {"id": name, "type_id": type_id}}
            for name, type_id in pieces
        ],
        "pair": [],
        "special_tokens": {
            name: {"id": name, "ids": [ids.index(name)], "tokens": [name]}
            for name, _ in pieces
            if name != "A"
        },
    }


def common_parts(words: list[str]) -> Counter[str]:
    """Every character, and the short parts of words that occur twice or more."""
    counts = Counter(
        word[start:end]
        for word in words
        for start in range(len(word))
        for end in range(start + 1, min(start + 5, len(word)) + 1)
    )
    return Counter({part: n for part, n in counts.items() if n > 1 or len(part) == 1})


def wordpiece() -> Json:
    specials = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    parts = [*common_parts(CORPUS.split()), "ο", "i\u0307"]  # noqa: RUF001
    tokens = list(dict.fromkeys([*specials, *parts, *(f"##{part}" for part in parts)]))
    return {
        "added_tokens": added_tokens(specials),
        "normalizer": {
            "type": "BertNormalizer",
            "clean_text": True,
            "handle_chinese_chars": True,
            "strip_accents": None,
            "lowercase": True,
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": template(("[CLS]", 0), ("A", 0), ("[SEP]", 0), ids=tokens),
        "model": {
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 20,
            "vocab": {token: number for number, token in enumerate(tokens)},
        },
    }


def learn_merges(words: list[str], count: int) -> list[tuple[str, str]]:
    spelled = [f" {' '.join(word)} " for word in words]
    merges = []
    for _ in range(count):
        pairs = Counter(pair for word in spelled for pair in pairwise(word.split()))
        left, right = pairs.most_common(1)[0][0]
        merges.append((left, right))
        spelled = [word.replace(f" {left} {right} ", f" {left}{right} ") for word in spelled]
    return list(dict.fromkeys(merges))


def byte_pairs() -> Json:
    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    letters = {byte: chr(byte) for byte in visible}
    letters |= {byte: chr(256 + place) for place, byte in enumerate(hidden)}
    words = [*(f" {word}" for word in CORPUS.split()), *["'s", "'ll", "   ", "\n\n", "eeee"] * 3]
    merges = learn_merges(["".join(letters[byte] for byte in word.encode()) for word in words], 50)
    tokens = dict.fromkeys([*specials, *letters.values(), *map("".join, merges)])
    flags = {"add_prefix_space": False, "trim_offsets": True}
    return {
        "added_tokens": added_tokens(specials),
        "pre_tokenizer": {"type": "ByteLevel"} | flags,
        "post_processor": {"type": "RobertaProcessing", "sep": ["</s>", 2], "cls": ["<s>", 0]}
        | flags,
        "model": {
            "type": "BPE",
            "vocab": {token: number for number, token in enumerate(tokens)},
            "merges": [" ".join(merge) for merge in merges],
        },
    }


def charmap(mapping: dict[str, str]) -> Json:
    """A double-array trie in which each node takes the first base whose places are free."""
    strings = b""
    values = {}
    for key, replacement in mapping.items():
        values[key.encode()] = len(strings)
        strings += replacement.encode() + b"\0"
    units = {0: 0}
    bases = {0}

    def place_children(prefix: bytes, at: int) -> None:
        depth = len(prefix)
        labels = sorted({(key + b"\0")[depth] for key in values if key.startswith(prefix)})
        base = next(
            base
            for base in range(256)
            if base not in bases and all(base ^ label not in units for label in labels)
        )
        bases.add(base)
        units[at] |= (at ^ base) << 10 | (prefix in values) << 8
        units.update({base ^ label: label or 1 << 31 | values[prefix] for label in labels})
        for label in filter(None, labels):
            place_children(prefix + bytes([label]), base ^ label)

    place_children(b"", 0)
    trie = struct.pack("<257I", 1024, *(units.get(at, 1 << 31) for at in range(256)))
    return {
        "type": "Precompiled",
        "precompiled_charsmap": base64.b64encode(trie + strings).decode(),
    }


CHARMAP = charmap(
    dict.fromkeys("\t\n\r\u00a0\u3000\ufffd" + MARKER, " ")
    | dict.fromkeys("\x1f\x7f\u200b", "")
    | {"ﬁ": "fi", "\uff21": "a", "\uff21\u0301": "é", "e\u0301": "é", "…": "...", "²": "0"}
)
METASPACE = {"type": "Metaspace", "replacement": MARKER, "add_prefix_space": True}


def replace(kind: str, pattern: str, content: str) -> Json:
    return {"type": "Replace", "pattern": {kind: pattern}, "content": content}


def sequence(*normalizers: Json) -> Json:
    return {"type": "Sequence", "normalizers": normalizers}


def unigram() -> Json:
    """As T5 has it. The scores are f32 values, as SentencePiece's are."""
    specials = ["<pad>", "</s>", "<unk>", "<sep>", "<cls>"]
    counts = common_parts([MARKER + word for word in [*CORPUS.split(), '"']])
    scores = {part: math.log(count / 1000) for part, count in counts.items()}
    vocabulary = [(name, 0.0) for name in specials] + [
        (part, *struct.unpack("f", struct.pack("f", score))) for part, score in scores.items()
    ]
    return {
        "added_tokens": added_tokens(specials),
        "normalizer": CHARMAP,
        "pre_tokenizer": {
            "type": "Sequence",
            "pretokenizers": [{"type": "WhitespaceSplit"}, METASPACE],
        },
        "post_processor": template(("A", 0), ("</s>", 0), ids=specials),
        "model": {"unk_id": 2, "vocab": vocabulary},
    }


def xlnet() -> Json:
    base = unigram()
    ids = [token for token, _ in base["model"]["vocab"]]
    return base | {
        "normalizer": sequence(
            replace("String", "``", '"'),
            replace("String", "''", '"'),
            {"type": "NFKD"},
            {"type": "StripAccents"},
            CHARMAP,
            replace("Regex", " {2,}", " "),
        ),
        "pre_tokenizer": METASPACE,
        "post_processor": template(("A", 0), ("<sep>", 0), ("<cls>", 2), ids=ids),
    }


def stripping() -> Json:
    """As transformers now converts a SentencePiece model, with the remaining steps besides."""
    return unigram() | {
        "normalizer": sequence(
            CHARMAP,
            {"type": "NFD"},
            {"type": "Lowercase"},
            {"type": "Strip", "strip_left": False, "strip_right": True},
            replace("Regex", " {2,}", MARKER),
        ),
        "pre_tokenizer": {"type": "Metaspace", "replacement": MARKER, "prepend_scheme": "first"},
    }


def make_files() -> dict[str, str]:
    def dump(value: object) -> str:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"

    files = {}
    expected: Json = {"texts": TEXTS, "ids": {}}
    for make in [wordpiece, byte_pairs, unigram, xlnet, stripping]:
        text = files[f"{make.__name__}.json"] = dump(make())
        encodings = Tokenizer.from_str(text).encode_batch(TEXTS)
        expected["ids"][make.__name__] = [encoding.ids for encoding in encodings]
    return files | {"expected.json": dump(expected)}


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for file_name, contents in make_files().items():
        (FOLDER / file_name).write_text(contents, encoding="utf-8")
