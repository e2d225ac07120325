"""Cells -> the site's files, by their paths."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from gpumatrix.advise.wording import UNSURE, UNSURE_MEANS, versions_text
from gpumatrix.model.cell import FORMAT, Cell
from gpumatrix.model.words import CPU, RAN
from gpumatrix.plan.targets import corpus
from gpumatrix.report.csv import to_csv
from gpumatrix.report.json import cells_object, to_json
from gpumatrix.report.site import data, links, marks
from gpumatrix.report.site.cases import described
from gpumatrix.report.site.healthy import healthy_stacks
from gpumatrix.report.site.matching import matching_data
from gpumatrix.report.site.wheels import fits
from gpumatrix.report.wording import brief, counted, tally
from gpumatrix.results.releases import Releases

HERE = Path(__file__).parent
DOWNLOADS = f"data/cells-v{FORMAT}"


def site_files(cells: Sequence[Cell], releases: Releases) -> dict[str, str]:
    places = marks.grouped(cells, links.place_id)
    return {
        **{f"static/{path.name}": path.read_text("utf-8") for path in sorted((HERE / "static").iterdir())},
        **dict(_pages(cells, releases)),
        "data/states.js": data.script("states", marks.STATES),
        "data/table.js": data.script("table", data.table_data(cells, places)),
        "data/grid.js": data.script("grid", data.grid_data(places)),
        "data/matching.js": data.script("matching", matching_data(corpus())),
        **dict(data.detail_scripts(places)),
        f"{DOWNLOADS}.json": to_json(cells_object(cells)),
        f"{DOWNLOADS}.csv": to_csv(cells),
    }


def _pages(cells: Sequence[Cell], releases: Releases) -> Iterator[tuple[str, str]]:
    targets = {target.name: target for target in corpus()}
    cases = described(cells, targets, releases)
    ran = [cell for cell in cells if cell.verdict in RAN]
    templates = _templates(
        tally=tally(cells),
        measured=max((cell.time.date() for cell in cells), default=None),
        run_count=len(ran),
        case_count=len({cell.target for cell in ran}),
        environment_count=len({cell.environment for cell in ran}),
        gpus=sorted({cell.device for cell in ran} - {CPU}),
        knows_latest=bool(releases),
    )
    pages: dict[str, dict[str, object]] = {
        "index.html": {"cases": cases, "stacks": healthy_stacks(cells, targets)},
        "cases.html": {"libraries": marks.grouped(cases, lambda case: case.library)},
        "wheels.html": {"fits": fits(cells, targets)},
        "grid.html": {},
    }
    for name, context in pages.items():
        yield name, templates.get_template(name).render(context, root="", page=name)
    for case in cases:
        yield links.case_page(case.name), templates.get_template("case.html").render(case=case, root="../", page="")


def _templates(**facts: object) -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "brief": brief,
        "counted": counted,
        "device": marks.device_name,
        "page": links.case_page,
        "prose": _prose,
        "versions": versions_text,
    }
    constants = {"STATES": marks.STATES, "UNSURE": UNSURE, "UNSURE_MEANS": UNSURE_MEANS, "DOWNLOADS": DOWNLOADS}
    templates.globals |= {**facts, **constants, "grid_link": links.grid_link}
    return templates


def _prose(text: str) -> Markup:
    """A case's docstring marks code with backticks."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))
