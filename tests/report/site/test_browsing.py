"""The site in a real browser."""

import functools
import http.server
import threading

import pytest
from playwright.sync_api import expect

from gpumatrix.report.site.build import site_files
from gpumatrix.report.site.folder import write_files
from gpumatrix.report.site.links import case_page
from support.cells import cell
from support.site import DTYPE_ERROR, GPU, HOSTILE, HOSTILE_FILE

CASE = "cases/flash_attn_fp32_input.html"


def test_filter_the_table_open_a_cell_and_reload(visit):
    page = visit("index.html")
    page.select_option("[name=device]", "cpu")
    page.select_option("[name=torch]", "2.4.1")
    page.select_option("[name=transformers]", "4.48.0")
    page.click("#table a.mark.fail")
    for _ in range(2):
        expect(page.locator("#table tbody tr")).to_have_count(1)
        expect(page.locator("[name=transformers]")).to_have_value("4.48.0")
        for words in (DTYPE_ERROR, "modeling_llama.py", "a dtype check", "CPU, linux-x86_64", "2026-01-01"):
            expect(page.locator("dialog[open]")).to_contain_text(words, use_inner_text=True)
        expect(page.locator("dialog .command pre")).to_have_text(
            "gpumatrix run flash_attn_fp32_input --with torch==2.4.1 --with transformers==4.48.0"
            " --python 3.11 --as-of 2024-09-11 --device cpu"
        )
        page.reload()
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()


def test_the_grid_shows_any_two_axes_and_keeps_devices_apart(visit):
    page = visit("grid.html")
    page.select_option("[name=rows]", "transformers")
    page.select_option("[name=columns]", "device")
    page.select_option("[name=category]", "dtype")
    for _ in range(2):
        assert [row.split("\t") for row in page.locator("#grid tr").all_inner_texts()[1:]] == [
            ["4.48.0", "✕", "✕*"],
            ["4.49.0", "✓", "✓*"],
        ]
        page.reload()
    on_gpu, on_cpu = page.locator("#grid a.fail").all()
    assert on_gpu.get_attribute("aria-label") == f"fail on {GPU}"
    assert on_cpu.get_attribute("aria-label") == "fail on CPU, with a stand-in"
    assert on_gpu.get_attribute("class") == "mark fail gpu"
    page.select_option("[name=columns]", "torch")
    expect(page.locator("#grid .count")).to_have_text("2 cells")


def test_what_did_not_run_is_never_a_pass(visit):
    page = visit("grid.html#device=cpu&case=gpu_int4")
    expect(page.locator("#grid td .mark")).to_have_text("\N{EN DASH} not run")
    visit("grid.html#device=cpu&rows=torch&columns=Python&torch=2.5.1&transformers=4.48.0")
    expect(page.locator("#grid td .mark")).to_have_text("✓")
    visit("grid.html#torch=9.9&rows=constructor&cell=no/such")
    expect(page.locator("#grid")).to_contain_text("Nothing was measured")
    expect(page.locator("dialog")).to_contain_text("no such cell")


def test_a_cell_opens_and_closes_by_keyboard(visit):
    page = visit("grid.html")
    mark = page.locator("#grid a.fail")
    mark.focus()
    page.keyboard.press("Enter")
    expect(page.locator("dialog")).to_contain_text(f"{GPU}, driver 550.54")
    page.keyboard.press("Escape")
    expect(mark).to_be_focused()
    page.wait_for_url(lambda url: "cell=" not in url)


def test_a_pasted_error_gives_its_way_out_and_stays_out_of_the_url(visit):
    page = visit("index.html")
    page.fill("#paste", f"[rank0]: {DTYPE_ERROR}")
    card = page.locator(".match[data-case=flash_attn_fp32_input]")
    expect(card.locator(".command pre")).to_contain_text(["pip install transformers==4.49.0"])
    expect(card).to_contain_text(f"measured on {GPU}")
    assert page.url.endswith("index.html")
    page.fill("#paste", "KeyError: 'my own mistake'")
    expect(page.locator("#paste-status")).to_have_text("No known cause matches.")
    expect(page.locator("#matches")).to_contain_text("gpumatrix bisect")


def test_the_front_page_says_what_is_healthy_and_what_is_broken(visit):
    page = visit("index.html")
    expect(page.locator("#healthy tbody tr").first.locator("a")).to_have_text(["✓ 4.48.0", "✕ 4.49.0"])
    expect(page.locator("#broken a[href^='cases/']")).to_have_attribute("href", "cases/xformers_mslk_missing.html")


def test_the_look_up_keeps_measured_apart_from_declared(visit):
    page = visit("wheels.html")
    page.select_option("[name=torch]", "2.4.1")
    page.select_option("[name=python]", "3.11")
    page.reload()
    flash_attn, xformers = page.locator("[data-package]:visible").all()
    assert flash_attn.inner_text().count(".whl") == 1
    assert "/flash_attn-2.7.4.post1+cu12torch2.4cxx11abiFALSE-cp311-cp311-linux_x86_64.whl" in flash_attn.inner_text()
    assert "No case has tried flash-attn" in flash_attn.inner_text()
    declared, measured = xformers.inner_text().split("Measured")
    assert "pip install xformers==0.0.28.post1" in declared and "✓ xformers_extension_loads" in measured
    assert "Another CUDA build" not in declared
    page.select_option("[name=cuda]", "11.8")
    assert "Another CUDA build" in xformers.inner_text() and "+cu11torch2.4" in flash_attn.inner_text()


def test_the_look_up_offers_nothing_that_failed_or_does_not_exist(visit):
    page = visit("wheels.html#torch=2.11.0")
    shown = page.locator("#lookup").inner_text()
    assert "fails xformers_mslk_missing with torch 2.10.0" in shown and "xformers==0.0.36" not in shown
    visit("wheels.html#torch=2.1.2&python=3.12")
    expect(page.locator("#lookup [role=status]")).to_contain_text("Python 3.8, 3.9, 3.10, 3.11 only")
    expect(page.locator("#lookup .command:visible")).to_have_count(0)


def test_users_text_stays_text(visit):
    page = visit(case_page(HOSTILE_FILE))
    expect(page.locator("h1")).to_have_text(HOSTILE_FILE)
    expect(page.locator("main pre.error")).to_have_text(HOSTILE)
    page.click("#measurements a.fail")
    expect(page.locator("dialog pre.long")).to_have_text(HOSTILE)
    assert page.evaluate("window.attacked") is None
    for path, place in (("grid.html#device=cpu&columns=lib", "#grid thead"), ("index.html#device=cpu", "#table")):
        expect(visit(path).locator(place)).to_contain_text("<i>1</i>")
    page.fill("#paste", f"{DTYPE_ERROR} {HOSTILE}")
    expect(page.locator(".match pre.error").first).to_contain_text(HOSTILE)
    assert page.evaluate("window.attacked") is None


def test_a_cases_page_reads_without_scripts(browser, site):
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((site / CASE).as_uri())
        assert page.title().startswith(DTYPE_ERROR)
        text = page.inner_text("main")
    for words in (DTYPE_ERROR, "Cause", "Affected\ntransformers 4.48.0", "transformers==4.49.0", "Report: github.com"):
        assert words in text


@pytest.mark.parametrize("path", ["index.html#device=cpu", "cases.html", "grid.html#device=cpu", "wheels.html", CASE])
def test_no_page_scrolls_sideways_on_a_phone(page, visit, path):
    page.set_viewport_size({"width": 360, "height": 700})
    assert visit(path).evaluate("document.documentElement.scrollWidth") == 360


def test_it_works_from_a_server_under_a_sub_path(page, site):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/{site.name}/")
        page.click("#table a[href^='cases/']")
        page.click("#releases a.fail")
        expect(page.locator("dialog")).to_contain_text(DTYPE_ERROR)
        server.shutdown()


def test_a_large_view_draws_only_its_start_and_loads_no_details(page, tmp_path):
    cells = [cell("pass", {"torch": "2.4.1", "lib": f"1.{number}"}) for number in range(99)]
    write_files(site_files([*cells, cell("aborted", {"torch": "2.4.1", "lib": "2"})], {}), tmp_path)
    page.goto((tmp_path / "index.html").as_uri())
    expect(page.locator(".notice")).to_contain_text("Measured on a CPU only")
    expect(page.locator("#table tbody tr")).to_have_count(12)
    page.click("#table .more")
    expect(page.locator("#table tbody tr")).to_have_count(60)
    assert not page.locator("script[src*='data/cells/']").count()
    page.goto(f"{(tmp_path / 'grid.html').as_uri()}#columns=torch")
    page.get_by_text("◐ 99/100").click()
    expect(page.locator("#grid tbody tr")).to_have_count(100)
