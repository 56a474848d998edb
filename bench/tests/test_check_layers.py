"""scripts/check-layers, on tiny made-up trees."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[2] / "scripts" / "check-layers"


def check(root: Path, files: dict[str, str]) -> str:
    for name, text in files.items():
        path = root / "src" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    result = subprocess.run([sys.executable, SCRIPT], cwd=root, capture_output=True, text=True)
    assert result.returncode == (1 if result.stderr else 0)
    return result.stderr


def includes(*headers: str) -> str:
    return "".join(f'#include "{header}"\n' for header in headers)


def test_a_sound_tree_passes(tmp_path: Path) -> None:
    files = {
        "base/a.h": "#include <stdint.h>\n",
        "base/a.c": includes("base/a.h"),
        "text/b.h": includes("base/a.h"),
        "pg/api/c.c": includes("postgres.h", "text/b.h"),
    }
    assert check(tmp_path, files) == ""


def test_a_circle_of_modules_is_named_with_its_includes(tmp_path: Path) -> None:
    files = {
        "base/a.h": "",
        "base/a.c": includes("base/a.h", "base/b.h"),
        "base/b.h": includes("base/c.h"),
        "base/c.h": includes("a.h"),
    }
    heading, *proofs = check(tmp_path, files).splitlines()
    assert heading.startswith("modules depend on each other in a circle: ")
    for edge in "base/a -> base/b", "base/b -> base/c", "base/c -> base/a":
        assert edge in heading
    assert sorted(proofs) == [
        "    src/base/a.c:2 includes base/b.h",
        "    src/base/b.h:1 includes base/c.h",
        "    src/base/c.h:1 includes a.h",
    ]


@pytest.mark.parametrize(
    ("code", "is_circle"),
    [
        ("const char *mlc_a(int first,\n                  int second)\n{\n}\n", True),
        ("MLC_AVX2 const char *\nmlc_a(int first, int second)\n{\n}\n", True),
        ("void mlc_other(void)\n{\n    mlc_a(1, 2);\n}\n", False),
    ],
)
def test_a_file_without_a_header_joins_the_one_that_it_implements(
    tmp_path: Path, code: str, is_circle: bool
) -> None:
    files = {
        "base/a.h": "const char *mlc_a(int first, int second);\n",
        "base/b.h": includes("base/a.h"),
        "base/more.c": includes("base/b.h") + code,
    }
    assert ("src/base/more.c:1 includes base/b.h" in check(tmp_path, files)) == is_circle


def test_a_circle_of_folders(tmp_path: Path) -> None:
    files = {"nn/x/a.h": includes("nn/y/b.h"), "nn/y/b.h": includes("nn/x/c.h"), "nn/x/c.h": ""}
    report = check(tmp_path, files)
    assert report.startswith("folders depend on each other in a circle: ")
    assert "nn/x -> nn/y" in report
    assert "nn/y -> nn/x" in report


def test_an_include_that_points_up(tmp_path: Path) -> None:
    report = check(tmp_path, {"nn/a.h": includes("sparse/b.h"), "sparse/b.h": ""})
    assert report == "src/nn/a.h:1 includes sparse/b.h, which points up the layers\n"


@pytest.mark.parametrize("header", ['"postgres.h"', "<postgres.h>", '"lib/stringinfo.h"'])
def test_a_server_header_in_the_core(tmp_path: Path, header: str) -> None:
    assert check(tmp_path, {"model/a.c": f"#include {header}\n"}) == (
        f"src/model/a.c:1 includes {header[1:-1]}, but only src/pg may include a server header\n"
    )


def test_a_crowded_folder(tmp_path: Path) -> None:
    full = {f"base/m{number}.{suffix}": "" for number in range(24) for suffix in "ch"}
    assert check(tmp_path, full) == ""
    assert check(tmp_path, {"base/more.c": ""}) == "src/base has 25 modules, but the limit is 24\n"


def test_a_file_outside_the_layers(tmp_path: Path) -> None:
    assert check(tmp_path, {"extra/a.c": ""}).startswith("src/extra/a.c is in none of the layers")
