"""Adds what is new in the public headers to tests/api/abi.txt. It never changes or removes a line.

Usage: list_abi.py, in the root of the tree. It needs clang.
"""

import json
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

LIST = Path("tests/api/abi.txt")
CLANG = ["clang", "-std=c11", "-Iinclude", "-include", "opgraph/opgraph.h", "-xc", "-"]

Fact = tuple[str, str, str]  # the start of a line, the C expression that follows it, and its type


def clang(source: str, *flags: str) -> str:
    return subprocess.check_output([*CLANG, *flags], input=source, text=True)


def facts_of(declaration: dict[str, Any]) -> Iterator[Fact]:
    kind, name = declaration["kind"], declaration.get("name", "")
    members = [each for each in declaration.get("inner", []) if "name" in each]
    if kind == "EnumDecl":
        yield from ((f"constant {each['name']}", each["name"], "") for each in members)
    elif kind in ("FunctionDecl", "TypedefDecl"):
        yield f"{kind.removesuffix('Decl').lower()} {name}", "", declaration["type"]["qualType"]
    elif kind == "RecordDecl" and members:
        if members[0]["name"] != "struct_size":
            yield f"size {name}", f"sizeof({name})", ""
        for each in members:
            offset = f"offsetof({name}, {each['name']})"
            yield f"field {name}.{each['name']}", offset, each["type"]["qualType"]


def all_facts() -> list[Fact]:
    tree = json.loads(clang("", "-fsyntax-only", "-Xclang", "-ast-dump=json"))
    facts = [fact for declaration in tree["inner"] for fact in facts_of(declaration)]
    numbers = re.findall(r"^#define (OG_\w+) (?!__|\")\S", clang("", "-E", "-dM"), re.M)
    facts += [(f"constant {name}", name, "") for name in numbers]
    return [fact for fact in facts if re.match(r"\w+ (og|OG|opgraph)_", fact[0])]


def lines_of(facts: list[Fact]) -> list[str]:
    prints = "".join(
        f'printf("{start} %lld {type}\\n", (long long)({number}));'
        if number
        else f'puts("{start} {type}");'
        for start, number, type in facts
    )
    with tempfile.TemporaryDirectory() as folder:
        clang(f"#include <stdio.h>\nint main(void) {{ {prints} }}", "-o", f"{folder}/list")
        printed = subprocess.check_output([f"{folder}/list"], text=True)
    return [line.strip().replace("_Bool", "bool") for line in printed.splitlines()]


def main() -> None:
    listed = LIST.read_text().splitlines()
    known = {tuple(line.split()[:2]) for line in listed}
    added = [line for line in lines_of(all_facts()) if tuple(line.split()[:2]) not in known]
    LIST.write_text("".join(f"{line}\n" for line in sorted(listed + added)))


if __name__ == "__main__":
    main()
