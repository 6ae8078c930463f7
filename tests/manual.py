"""The manual's snippets, for the tests that run them.

A snippet's key is its page, the anchor of its section unless that is the first, and its language:
"docs/python.md#graphs python". docs/test_pages.py fails for a key that no test names.
"""

import re
from typing import NamedTuple

from support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/*/README.md")]

# Programs whose lines are not run as they stand, and why. docs/test_pages.py checks their words.
ELSEWHERE = {
    "make": "it installs packages, and builds or measures for minutes",
    "pip": "it downloads; models/test_wheel.py installs the package",
    "python": "the examples download models or train at length; models/ runs each for less",
    "torchrun": "likewise, in models/pytorch/test_training.py",
    "curl": "models/ray/test_cluster.py asks the server from inside its network",
}


class Snippet(NamedTuple):
    place: str
    language: str
    text: str

    @property
    def key(self):
        return f"{self.place} {self.language}"

    def commands(self):
        return [line for line in self.text.splitlines() if line.strip()]

    def needs_a_test(self):
        if self.language == "sh":
            return any(line.split()[0] not in ELSEWHERE for line in self.commands())
        return bool(
            self.language or re.search(r"^(\$|opgraph|cc|import|#include) ", self.text, re.M)
        )


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def _snippets_of(page):
    place = path = str(page.relative_to(ROOT))
    parts = r"^##+ ([^\n]*)|^ *```([^\n]*)\n(.*?)^ *```"
    for heading, language, text in re.findall(parts, page.read_text(), re.M | re.S):
        if heading:
            place = f"{path}#{anchor_of(heading)}"
        else:
            yield Snippet(place, language, text)


SNIPPETS = [each for page in PAGES for each in _snippets_of(page)]


def snippet(key):
    """Its text, without the commands that ELSEWHERE lists."""
    [found] = [each for each in SNIPPETS if each.key == key and each.needs_a_test()]
    if found.language != "sh":
        return found.text
    return "".join(f"{line}\n" for line in found.commands() if line.split()[0] not in ELSEWHERE)


def execute(key, **names):
    """Runs a Python snippet among these names, and returns them with those that it has bound."""
    exec(compile(snippet(key), key, "exec"), names)
    return names
