"""What can be checked of the manual without running its snippets."""

import re
import shlex
import subprocess
import tomllib

import pytest

from manual import ELSEWHERE, PAGES, SNIPPETS, anchor_of, snippet
from support import OPGRAPH, ROOT, command

LINES = [line for each in SNIPPETS if each.language == "sh" for line in each.commands()]


def test_the_op_reference_is_the_registrys():
    generated = subprocess.check_output([OPGRAPH.with_name("op_reference")], text=True)
    assert (ROOT / "docs" / "ops.md").read_text() == generated, "run make docs"


def test_each_snippet_has_a_test():
    """Or else it is a drawing or a sample of output, or has only commands that ELSEWHERE lists."""
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("*.py"))
    keys = [each.key for each in SNIPPETS if each.needs_a_test()]
    assert [key for key in keys if f'"{key}"' not in tests or keys.count(key) > 1] == []


def lines_of(*programs):
    assert set(programs) <= set(ELSEWHERE)
    return [shlex.split(x, comments=True) for x in LINES if x.split()[0] in programs]


def test_make_has_the_targets_and_variables():
    makefile = (ROOT / "Makefile").read_text()
    for word in {word for _, *words in lines_of("make") for word in words}:
        name, is_variable, _ = word.partition("=")
        assert re.search(rf"^{name} \?=" if is_variable else f"^{name}:", makefile, re.M), word


def test_pip_is_given_files_or_what_is_imported():
    sources = [*ROOT.glob("examples/**/*.py"), *ROOT.glob("python/**/*.py")]
    imports = r'^from (\w+) import|import_module\("(\w+)"'
    found = re.findall(imports, "".join(path.read_text() for path in sources), re.M)
    for word in {word for _, _, *words in lines_of("pip") for word in words if word[0] != "-"}:
        assert (ROOT / word).exists() or word in map("".join, found), word


def test_the_package_has_the_extras():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    named = re.findall(r'pip install "\.\[(\w+)]"', "".join(page.read_text() for page in PAGES))
    assert set(named) == set(project["optional-dependencies"])


def test_the_examples_have_the_options():
    for words in lines_of("python", "torchrun"):
        place = next(i for i, word in enumerate(words) if word.startswith("examples"))
        script = ROOT / f"{words[place].removesuffix('.py').replace('.', '/')}.py"
        options = re.findall(r'add_argument\("(--[\w-]+)', script.read_text())
        assert {word for word in words[place:] if word.startswith("--")} <= set(options)


def test_the_synopsis_is_the_commands():
    lines = re.findall(r"^opgraph (\w+)(.*)", snippet("docs/command.md sh"), re.M)
    assert [name for name, _ in lines] == re.findall(r"^  (\w+) ", command("--help").stdout, re.M)
    for name, rest in lines:
        usage = command(name, "--help").stdout
        assert usage.startswith(f"Usage: opgraph {name} {rest.split('[--')[0].strip()} [OPTION]")
        assert all(f"\n  {option} " in usage for option in re.findall(r"\[(--[\w-]+)", rest))


def anchors(page):
    return set(map(anchor_of, re.findall(r"^#+ (.*)", page.read_text(), re.M)))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
