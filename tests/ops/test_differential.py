"""Each case checks the reference engine against an independent oracle, and the CPU engine, under
each instruction set, against the reference engine."""

import pytest

import opgraph
import support
from ops.cases import CASES


def run_here(model, feeds, **options):
    """As the command would, which takes far longer to start, but alone checks for leaks."""
    session = opgraph.InferenceSession(model, opgraph.SessionOptions(**options))
    results = zip(session.get_outputs(), session.run(None, feeds), strict=True)
    return {output.name: support.carried(array) for output, array in results}


@pytest.mark.parametrize("case", CASES, ids=str)
def test_engines_agree(case, monkeypatch):
    model, feeds = case.model().SerializeToString(), case.feeds()
    reference = run_here(model, feeds, engine="reference")
    support.assert_close(reference, case.expected(), label="the reference engine")
    support.assert_close(support.run(model, feeds, engine="cpu"), reference, label="the command")

    # Inference at load must neither refuse nor guess what it cannot know yet.
    unranked = {name: (x.dtype, None) for name, x in feeds.items()}
    symbolic = {name: (x.dtype, ["n"] * x.ndim) for name, x in feeds.items()}
    for declared in (unranked, symbolic):
        outputs = run_here(case.model(declared).SerializeToString(), feeds, engine="reference")
        support.assert_same_bits(outputs, reference, f"declared as {declared}")

    for isa in support.ISAS:
        monkeypatch.setenv("OG_MAX_ISA", isa)
        alone, shared = (
            run_here(model, feeds, engine="cpu", intra_op_num_threads=n) for n in (1, 3)
        )
        support.assert_close(alone, reference, label=f"the CPU engine on {isa}")
        support.assert_same_bits(shared, alone, f"3 threads on {isa}")
