import csv
import json
import re
from urllib.parse import unquote

import pytest

from gpumatrix.envs.flash_attn import PYTHON_ONLY
from gpumatrix.model.words import Kind
from gpumatrix.plan.targets import corpus
from gpumatrix.report.site.build import site_files
from gpumatrix.report.site.folder import write_files
from gpumatrix.report.site.healthy import healthy_stacks
from gpumatrix.report.site.wheels import fits
from gpumatrix.results.store import Store
from support.cells import cell
from support.site import CELLS, GPU, HOSTILE, health

CASES = {case.name: case for case in corpus()}


def test_the_command_builds_a_site_and_harms_no_other_file(user):
    Store(user.folder / "results").append(cell())
    user.env["GPUMATRIX_FLASH_ATTN_WHEELS"] = "http://127.0.0.1:9/private-mirror"
    arguments = ("report", "--format", "html", "--results", "results")
    assert user(*arguments, "--output", "site").code == 0
    assert "private-mirror" not in (user.folder / "site/wheels.html").read_text()
    mine = user.write("blog/index.html", "mine")
    refused = user(*arguments, "--output", "blog")
    assert (refused.code, mine.read_text()) == (2, "mine") and "blog/index.html" in refused.err
    assert "--output DIR" in user(*arguments).err


def test_a_rebuild_removes_only_its_own_stale_files(tmp_path):
    write_files({"index.html": "1", "cases/old.html": ""}, tmp_path)
    (tmp_path / "CNAME").touch()
    write_files({"index.html": "2"}, tmp_path)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {"index.html", "CNAME", "files.txt"}
    assert (tmp_path / "index.html").read_text() == "2"


def test_no_cells_make_a_site_that_claims_nothing():
    front = site_files([], {})["index.html"]
    assert "0 cases" in front and "pip install" not in re.sub(r"<p>.*", "", front)


def test_every_local_link_leads_to_a_file(site):
    links = {
        (page.parent / unquote(link)).resolve()
        for page in site.rglob("*.html")
        for link in re.findall(r'(?:href|src)="(?!https://)([^"#]+)', page.read_text("utf-8"))
    }
    assert len(links) > len(CASES)
    assert [link for link in links if not (link.is_file() and link.is_relative_to(site.resolve()))] == []


def test_the_data_is_whole_and_an_error_stays_text(site):
    document = json.loads((site / "data/cells-v1.json").read_text("utf-8"))
    assert (document["format"], len(document["cells"]), document["cells"][-1]["error"]) == (1, len(CELLS), HOSTILE)
    with (site / "data/cells-v1.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.DictReader(file))[-1]["error"] == f"'{HOSTILE}"


@pytest.mark.parametrize(
    ("verdict", "fields", "newest"),
    [
        ("pass", {}, "4.10.0"),
        ("skipped", {}, "4.10.0"),
        ("failed", {}, "4.9.0"),
        ("aborted", {}, "4.9.0"),
        ("flaky", {"target": "health_padding"}, "4.9.0"),
        ("failed", {"device": GPU}, "4.10.0"),
    ],
)
def test_a_release_is_healthy_only_if_all_its_checks_passed(verdict, fields, newest):
    older, newer = ({"torch": "2.4.1", "transformers": release} for release in ("4.9.0", "4.10.0"))
    cells = [health("pass", older), health("pass", newer), health(verdict, newer, test="test_other", **fields)]
    assert healthy_stacks(cells, CASES)[-1].libraries["transformers"].passing[0] == newest


@pytest.mark.parametrize(
    ("fields", "counts"),
    [
        ({}, True),
        ({"origins": {"flash-attn": PYTHON_ONLY}}, False),
        ({"stand_ins": ("a check",)}, False),
        ({"kind": Kind.USAGE}, False),
        ({"target": "flash_attn_fp32_input"}, False),
    ],
)
def test_only_a_real_wheel_counts_as_measured(fields, counts):
    record = cell("pass", {"torch": "2.4.1", "flash-attn": "2.6.3"}, **{"target": "gpu_flash_attn", **fields})
    assert [fit.torch for fit in fits([record], CASES) if fit.measured["flash-attn"]] == ["2.4.1"] * counts


def test_the_flash_attn_wheel_follows_torchs_abi():
    [fit] = [fit for fit in fits([], CASES) if fit.torch == "2.6.0"]
    assert [build.flash_attn["3.12"].url.rpartition("/")[2].partition("-cp")[0] for build in fit.builds] == [
        "flash_attn-2.7.3+cu11torch2.6cxx11abiFALSE",
        "flash_attn-2.7.4.post1+cu12torch2.6cxx11abiFALSE",
        "flash_attn-2.8.3+cu12torch2.6cxx11abiTRUE",
    ]


def test_every_listed_torch_has_one_build_on_pypi():
    assert {sum(build.known.pypi for build in fit.builds) for fit in fits([], CASES)} == {1}
