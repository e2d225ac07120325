"""The page's matching is a second implementation of explain's, and must give the same answers."""

from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from gpumatrix.advise.explain import explain
from gpumatrix.advise.knowledge import Knowledge
from gpumatrix.plan.targets import corpus

PASTES = sorted((Path(__file__).parents[2] / "advise/pastes").glob("*.txt"))
# With no results, versions have no say in explain's order either.
KNOWLEDGE = Knowledge(corpus(), [], {})
SIGNATURES = [one for case in corpus() for one in case.header.patterns]


def agreed(page, text):
    answer, shown = explain(text, KNOWLEDGE), page.evaluate("text => matchPaste(text)", text)
    assert [one["name"] for one in shown["matches"]] == [one.case for one in answer.matches], text
    assert shown["needsTraceback"] == [one.case for one in answer.needs_traceback], text
    return answer.matches


def raised(signature):
    path, _, function = (signature.frame or "train.py:main").partition(":")
    frame = f'  File "/venv/{path}", line 7, in {function or "f"}'.replace("*", "x")
    return f"Traceback (most recent call last):\n{frame}\n    go()\nRuntimeError: {signature.message.replace('*', '4')}"


def test_on_the_pastes_of_explains_own_tests(visit):
    page = visit("index.html")
    assert sum(bool(agreed(page, path.read_bytes().decode())) for path in PASTES) > len(PASTES) / 2


def test_on_every_signature_and_on_damaged_logs(visit):
    page = visit("index.html")
    assert sum(bool(agreed(page, raised(one))) for one in SIGNATURES) > len(SIGNATURES) * 0.9
    whole = st.sampled_from(SIGNATURES).map(raised)
    pieces = (
        whole | whole.map(lambda text: text.rpartition("Error: ")[2]) | st.sampled_from(["", "except OSError: pass"])
    )

    @settings(derandomize=True, deadline=None, max_examples=80, database=None)
    @given(
        st.lists(pieces, min_size=1, max_size=4),
        st.sampled_from(["", "> ", "[rank0]: ", "2026-01-02 03:04:05,678 ", "\x1b[31m", "E   "]),
        st.sampled_from(["\n", "\r\n"]),
    )
    def check(parts, prefix, ending):
        agreed(page, ending.join(prefix + line for line in "\n".join(parts).split("\n")))

    check()
