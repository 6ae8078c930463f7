"""What can be checked of the manual."""

import re
import subprocess

import numpy as np
import pytest

from support import OPGRAPH, ROOT, assert_close, run_onnxruntime, sanitizer_flags

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_op_reference_is_the_registrys():
    generated = subprocess.check_output([OPGRAPH.with_name("op_reference")], text=True)
    assert (ROOT / "docs" / "ops.md").read_text() == generated, "run make docs"


def test_the_readmes_c_example_runs(tmp_path):
    """Its Python example is run by tests/models/test_wheel.py."""
    snippet = re.search(r"```c\n(.*?)```", PAGES[0].read_text(), re.S)[1]
    include, body = snippet.split("\n", 1)
    source = f"""{include}
        #include <stdio.h>
        static float pixels[64];
        static void use(const float *scores) {{ fwrite(scores, sizeof *scores, 10, stdout); }}
        int main(void) {{ {body} }}"""
    program, library = tmp_path / "program", OPGRAPH.with_name("libopgraph.a")
    command = ["cc", "-Iinclude", "-xc", "-", "-xnone", library, "-lm", "-o", program]
    subprocess.run(command + sanitizer_flags(), input=source, text=True, cwd=ROOT, check=True)
    scores = np.frombuffer(subprocess.check_output(program, cwd=ROOT), np.float32)
    feed = {"images": np.zeros((1, 1, 8, 8), np.float32)}
    [expected] = run_onnxruntime(ROOT / "examples" / "digits" / "model.onnx", feed).values()
    assert_close(scores, expected[0])


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
