"""Builds a site of 100,000 made-up cells, and times each page's first view in Chromium.

Run it with the test dependencies installed: python benchmarks/site_first_view.py
"""

import itertools
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from gpumatrix.model.words import Category
from gpumatrix.plan.targets import corpus
from gpumatrix.report.site.build import site_files
from gpumatrix.report.site.folder import write_files

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.cells import cell

CASES = [case.name for case in corpus() if "transformers" in case.path][:20]
VIEWS = {"index.html": "#table tbody tr", "grid.html": "#grid tbody tr", f"cases/{CASES[0]}.html": "#releases a"}
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"


def made_up():
    """5,000 environments of 40 packages, with 20 cells in each."""
    rest = {f"package-{number}": "1.0.0" for number in range(37)}
    failure = {
        "category": Category.DTYPE,
        "error": "RuntimeError: made up",
        "traceback": "a line of a traceback\n" * 40,
    }
    for torch, transformers, peft in itertools.product(range(20), range(50), range(5)):
        versions = {"torch": f"2.{torch}.0", "transformers": f"4.{transformers}.0", "peft": f"0.{peft}.0"}
        for number in range(20):
            fails = number < transformers < number + 10
            fields = {"target": CASES[number % len(CASES)], "test": f"test_{number}", "packages": versions | rest}
            yield cell("reproduced" if fails else "pass", versions, **fields, **(failure if fails else {}))


def main():
    cells = list(made_up())
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        started = time.process_time()
        write_files(site_files(cells, {}), Path(folder))
        print(f"{len(cells):,} cells: built in {time.process_time() - started:.1f} CPU-seconds")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for path, drawn in VIEWS.items():
            times = []
            for _ in range(5):
                page = browser.new_page()
                page.goto(Path(folder, path).as_uri())
                times.append(page.evaluate(PAINTED))
                assert page.locator(drawn).count()
                page.close()
            print(f"{path}: median {statistics.median(times):.0f} ms, slowest {max(times):.0f} ms")


if __name__ == "__main__":
    main()
