import json
import re
from pathlib import Path

import pytest

from gpumatrix.advise.explain import explain
from gpumatrix.advise.knowledge import Knowledge
from gpumatrix.advise.patterns import PASTE_LIMIT
from gpumatrix.plan.targets import corpus
from gpumatrix.results.store import encode
from support.evidence import along

PASTES = Path(__file__).with_name("pastes")
EXPECTED = json.loads((PASTES / "expected.json").read_text("utf-8"))
NO_RESULTS = Knowledge(corpus(), [], {})


def paste(name):
    return (PASTES / name).read_text("utf-8")


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


TRIPS = {
    "as it is": str,
    "Windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "colour": lambda text: re.sub(r"(\w+Error|\d+\b|\w+\.py)", "\x1b[0;31m\\1\x1b[0m", text),
    "colour without its escape": lambda text: re.sub(r"(\w+Error)", "[0;31m\\1[0m", text),
    "Jupyter": lambda text: re.sub(
        r'  File "(.*)", line (\d+), in (.*)\n', r"File \1:\2, in Model.\3(self)\n--> \2", text
    ),
    "rich": lambda text: re.sub(r'  File "(.*)", line (\d+), in (.*)', r"│ \1:\2 in \3   │", text),
    "rank": prefixed("[rank0]: "),
    "quote": prefixed("> > "),
    "logging": prefixed("2025-03-09 14:02:11,482 - train.loop - ERROR - "),
    "Actions": prefixed("2025-03-09T14:02:11.4820000Z [rank3]:"),
    "vLLM": prefixed("(VllmWorker rank=0 pid=311) ERROR 03-09 14:02:11 [core.py:387] "),
    "compose": prefixed("trainer-1  | "),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
}


def test_every_paste_has_its_expected_answer():
    assert sorted(EXPECTED) == sorted(path.name for path in PASTES.glob("*.txt"))


@pytest.mark.parametrize("trip", TRIPS)
def test_a_paste_gives_its_cases_and_versions_after_any_trip(trip):
    answers = {name: explain(TRIPS[trip](paste(name)), NO_RESULTS) for name in EXPECTED}
    found = {
        name: {"cases": [match.case for match in answer.matches], "versions": answer.packages | answer.settings}
        for name, answer in answers.items()
    }
    assert found == EXPECTED


def test_two_causes_of_one_error_come_with_a_check_and_two_errors_without():
    first, second = explain(paste("one_message_two_causes.txt"), NO_RESULTS).matches
    assert first.check == f"gpumatrix check --run --case {first.case} --case {second.case}"
    assert first.same_error == (second.case,)
    assert [match.check for match in explain(paste("two_errors.txt"), NO_RESULTS).matches] == [None, None]


def test_versions_decide_between_causes():
    cells = along(
        "transformers", {"4.48.0": "reproduced", "4.49.0": "pass"}, fields={"target": "flash_attn_fp32_input"}
    )
    knowledge = Knowledge(NO_RESULTS.cases, cells, {})
    for release, case in {"4.48.0": "flash_attn_fp32_input", "4.50.0": "flash_attn_torch_abi"}.items():
        matches = explain(f"{paste('one_message_two_causes.txt')}transformers=={release}", knowledge).matches
        assert (matches[0].case, len(matches)) == (case, 2)


def test_a_generic_message_alone_is_no_match_but_asks_for_the_traceback():
    unsure = explain(paste("generic_without_frames.txt"), NO_RESULTS).needs_traceback
    assert "hqq_static_cache_overflow" in [match.case for match in unsure]
    assert explain(paste("unrelated_sizes.txt"), NO_RESULTS).needs_traceback == []


def test_an_error_among_thousands_of_repeats_is_found():
    noise = "OSError: the connection was reset\n" * 5000
    matches = explain(noise + paste("awq_issue.txt") + noise, NO_RESULTS).matches
    assert [match.case for match in matches] == ["awq_fused_forward_then_generate"]


def test_the_command_reads_a_file_or_stdin_and_advises_from_the_results(user):
    verdicts = {"4.41.2": "reproduced", "4.48.0": "pass"}
    cells = along("transformers", verdicts, torch="2.4.1", fields={"target": "fa2_kv_cache_dtype"})
    user.write("results/cells.jsonl", b"".join(map(encode, cells)).decode())
    text = paste("kv_cache_jupyter.txt")
    (user.folder / "log.txt").write_text(text, "utf-16")
    answer = user("explain", "log.txt", "--json", "--results", "results").json
    assert answer["packages"]["transformers"] == "4.41.2"
    assert {key: answer["matches"][0][key] for key in ("case", "report", "category", "advice")} == {
        "case": "fa2_kv_cache_dtype",
        "report": "https://github.com/huggingface/transformers/issues/30019",
        "category": "dtype",
        "advice": "pip install transformers==4.48.0  # fixes it; measured on a CPU, not a GPU",
    }
    shown = user("explain", "--results", "results", stdin=text).out
    assert "  Fix         pip install transformers==4.48.0  # measured on a CPU, not a GPU\n" in shown


def test_with_no_match_it_offers_bisect_and_echoes_no_terminal_code(user):
    ran = user("explain", stdin=paste("unrelated_sizes.txt").replace("(28)", "\x1b]0;title\x07"))
    assert (ran.code, "No known cause matches." in ran.out, "\x1b" in ran.out) == (0, True, False)
    assert "gpumatrix bisect your_script.py --over 'torch<=2.5.1'" in ran.out


@pytest.mark.parametrize(
    ("arguments", "size", "said"),
    [((), 0, "nothing to explain"), ((), PASTE_LIMIT + 1, "tail -c"), (("gone.log",), 0, "gone.log: No such file")],
)
def test_bad_input_is_refused(user, arguments, size, said):
    ran = user("explain", *arguments, stdin="x" * size)
    assert (ran.code, said in ran.err, ran.out) == (2, True, "")
