"""The public headers, against the shared library and the compilers."""

import re
import subprocess

import pytest

from support import OPGRAPH, ROOT

HEADERS = sorted((ROOT / "include" / "opgraph").glob("*.h"))
LIBRARY = OPGRAPH.with_name("libopgraph.so")
COMPILERS = {"c": ["gcc", "-std=c11"], "c++": ["g++", "-std=c++11"]}


def declared_functions():
    code = re.sub(r"/\*.*?\*/", "", "".join(h.read_text() for h in HEADERS), flags=re.S)
    return set(re.findall(r"\b(og_\w+)\(", code))


def symbols(*arguments):
    return set(subprocess.check_output(["nm", "--just-symbols", *arguments], text=True).split())


def compile_source(language, source, *flags):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", "-I", ROOT / "include"]
    command = [*COMPILERS[language], *strict, *flags, "-x", language, "-"]
    subprocess.run(command, input=source, text=True, check=True)


def test_the_shared_library_exports_exactly_what_the_headers_declare():
    assert symbols("--dynamic", "--defined-only", LIBRARY) == declared_functions()


def test_the_library_cannot_abort_exit_or_print():
    used = {name.split("@")[0] for name in symbols("--dynamic", "--undefined-only", LIBRARY)}
    assert "mmap" in used
    banned = {
        "abort",
        "exit",
        "_exit",
        "__assert_fail",
        "stdout",
        "stderr",
        "printf",
        "puts",
        "perror",
    }
    assert not used & banned


@pytest.mark.parametrize("language", COMPILERS)
@pytest.mark.parametrize("header", HEADERS, ids=lambda header: header.name)
def test_each_header_compiles_on_its_own(header, language):
    compile_source(language, f"#include <opgraph/{header.name}>\n" * 2, "-fsyntax-only")


def test_the_main_header_gives_cpp_every_function_with_c_linkage(tmp_path):
    uses = "".join(f"auto use_{name} = &{name};\n" for name in declared_functions())
    compile_source("c++", f"#include <opgraph/opgraph.h>\n{uses}", "-c", "-o", tmp_path / "uses.o")
    assert symbols("--undefined-only", tmp_path / "uses.o") == declared_functions()


def test_the_static_library_needs_no_json_library_beside_it():
    archive = LIBRARY.with_suffix(".a")
    needed = symbols("--undefined-only", archive) - symbols("--defined-only", archive)
    assert "mmap" in needed
    assert not {name for name in needed if name.startswith("json_")}
