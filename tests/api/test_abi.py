"""All that abi.txt lists has been released, and must stay as it is. Additions are free.

The offsets and sizes are those of x86-64 and AArch64. `make abi` lists what has been added.
"""

import shutil
import subprocess
from pathlib import Path

import pytest

from support import OPGRAPH, ROOT

LINES = Path(__file__).with_name("abi.txt").read_text().splitlines()


def condition(line):
    kind, name, rest = line.split(" ", 2)
    if kind == "field":
        (struct, field), (offset, type) = name.split("."), rest.split(" ", 1)
        same_type = f"SAME(__typeof__((({struct} *)0)->{field}) *, __typeof__({type}) *)"
        return f"offsetof({struct}, {field}) == {offset} && {same_type}"
    return {
        "constant": f"(long long){name} == {rest}",
        "function": f"SAME(__typeof__({name}), {rest})",
        "size": f"sizeof({name}) == {rest}",
        "typedef": f"SAME({name}, {rest})",
    }[kind]


def complaints(include):
    source = "#include <opgraph/opgraph.h>\n#define SAME __builtin_types_compatible_p\n"
    source += "".join(f'_Static_assert({condition(line)}, "{line}");\n' for line in LINES)
    command = ["gcc", "-std=c11", "-fsyntax-only", "-I", include, "-xc", "-"]
    process = subprocess.run(command, input=source, capture_output=True, text=True)
    return process.stderr if process.returncode else ""


def test_the_headers_keep_all_that_is_listed():
    assert complaints(ROOT / "include") == ""


def test_the_library_exports_every_listed_function():
    command = ["nm", "--just-symbols", "-D", "--defined-only", OPGRAPH.with_name("libopgraph.so")]
    exported = set(subprocess.check_output(command, text=True).split())
    listed = {line.split()[1] for line in LINES if line.startswith("function og_")}
    assert "og_run_execute" in listed
    assert listed - exported == set()


@pytest.mark.parametrize(
    ("header", "old", "new", "blamed"),
    [
        ("run.h", "og_run_cancel(", "og_run_stop(", "og_run_cancel"),
        ("run.h", "og_run_cancel(og_run *run", "og_run_cancel(og_run *run, int", "og_run_cancel"),
        ("status.h", "OG_CANCELLED = 7", "OG_CANCELLED = 17", "OG_CANCELLED"),
        ("status.h", "} og_error;", "int more; } og_error;", "size og_error"),
        ("tensor.h", "int rank;", "int rank, more;", "og_tensor.dims"),
        ("tensor.h", "int rank;", "float rank;", "og_tensor.rank"),
        ("tensor.h", "} og_tensor;", "void *more; } og_tensor;", None),
        ("status.h", "OG_OK = 0,", "OG_OK = 0, OG_MORE = 99,", None),
        ("run.h", "OG_API void og_run_cancel", "void og_more(void); void og_run_cancel", None),
    ],
)
def test_a_change_is_noticed_and_an_addition_is_not(tmp_path, header, old, new, blamed):
    path = shutil.copytree(ROOT / "include", tmp_path / "include") / "opgraph" / header
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    found = complaints(tmp_path / "include")
    assert blamed in found if blamed else found == ""
