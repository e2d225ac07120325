"""Results as JUnit XML: a suite for each combination. Only a pass has no child element."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from xml.etree import ElementTree

from gpumatrix.model.cell import Cell
from gpumatrix.model.words import FAILING, Verdict

_ELEMENTS = {
    **dict.fromkeys(FAILING, "failure"),
    Verdict.ABORTED: "error",
    Verdict.SKIPPED: "skipped",
    Verdict.UNINSTALLABLE: "skipped",
}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def to_junit(cells: Sequence[Cell]) -> str:
    suites: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        versions = [f"{name} {value}" for name, value in cell.combination.items()]
        suites[", ".join([*versions, f"as of {cell.as_of}", f"on {cell.device}"])].append(cell)
    root = ElementTree.Element("testsuites", _counts(cells), name="gpumatrix")
    for name, its in suites.items():
        suite = ElementTree.SubElement(root, "testsuite", _counts(its), name=name)
        for cell in its:
            shown = f"{cell.case} (stand-in: {'; '.join(cell.stand_ins)})" if cell.stand_ins else cell.case
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=shown, time=str(cell.seconds))
            if tag := _ELEMENTS.get(cell.verdict):
                ElementTree.SubElement(
                    case, tag, type=cell.verdict.value, message=cell.error or ""
                ).text = cell.traceback
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + _NOT_XML.sub("", ElementTree.tostring(root, "unicode")) + "\n"


def _counts(cells: Sequence[Cell]) -> dict[str, str]:
    tags = Counter(_ELEMENTS.get(cell.verdict) for cell in cells)
    counts = {"tests": len(cells), "failures": tags["failure"], "errors": tags["error"], "skipped": tags["skipped"]}
    return {name: str(count) for name, count in counts.items()}
