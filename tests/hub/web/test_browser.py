"""The page in Chromium. The `tab` fixture also fails a test for any error in the console."""

import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

from maldiwatch_cli import simulator
from maldiwatch_cli.demo.lis import Lis
from support.installation.laboratory import COLI, sqlite_only
from support.installation.routes import populate, routes
from support.installation.web import REBOUND, act, serving
from support.servers.processes import wait_for

PAGES = [path for path in routes()[0] if not re.match("/api/|/metrics|.*/report", path)]
HOSTILE = "\"'><img src=x onerror=alert(1)>{{7*7}}"


def watch(start, tab, home, *options):
    """Start `maldiwatch watch` on an empty folder, follow its link, and return both places."""
    (folder := home / "data").mkdir()
    service = start("watch", folder, "--home", home, "--port", 0, *options)
    said = wait_for(lambda: re.search(r"http://\S+", service.out.read_text()) or service.poll())
    tab.goto(said[0])
    return folder, tab.url


def test_a_spot_goes_from_the_instrument_to_the_lis_once_a_model_is_approved(
    start, tmp_path, species_model, tab
):
    rng, instrument = np.random.default_rng(0), simulator.Instrument("a")
    isolate = simulator.culture("B27001", COLI, rng)

    def shoot(**options):
        simulator.write(
            simulator.acquire(folder / "run", "C7", isolate, instrument, rng, **options)
        )

    with Lis() as lis:
        (tmp_path / "maldiwatch.toml").write_text(
            f"[sites.local]\nsettle_seconds = 0\nlis.test = true\nlis.address = {lis.address.port}"
        )
        folder, url = watch(start, tab, tmp_path, "--model", species_model)
        tab.goto(f"{url}models")
        tab.get_by_role("link", name="species").click()
        expect(tab.locator("#approval")).to_contain_text("Promoting it needs a reason")
        act(tab, "Promote at local", reason="validated locally")
        expect(tab.locator("#approval")).to_contain_text("It is serving")

        tab.get_by_role("link", name="Bench").click()
        expect(tab.get_by_role("heading", level=1)).to_have_text("Waiting for the first spot")
        shoot(failed=True)
        expect(tab.locator("#reshoot a")).to_have_text(["C7"])
        shoot(shot=2)
        expect(tab.locator("#reshoot")).to_contain_text("Nothing needs another shot")
        expect(tab.locator("#spot-C7")).to_have_accessible_name(re.compile(f"B27001: Call.*{COLI}"))

        tab.locator("#spot-C7").click()
        expect(tab.get_by_role("heading", level=1)).to_have_text("Isolate B27001")
        expect(tab.locator("#predictions")).to_contain_text(COLI)
        expect(tab.locator("#messages li").first).to_contain_text(
            re.compile(f"delivered.*{COLI}", re.S)
        )
        shown = tab.locator("#messages pre").first.text_content()
        assert shown == lis.messages[-1].decode().replace("\r", "\n")

    def mass_range():
        return [int(mz) for mz in re.findall(r"\d+", tab.locator("output").text_content())]

    whole = wait_for(mass_range)
    peak = tab.locator("button.peak").first
    peak.click()
    low, high = mass_range()
    assert low < int(peak.text_content()) < high < low + 300
    tab.keyboard.press("0")
    assert mass_range() == whole
    canvas = tab.locator("canvas")
    canvas.drag_to(canvas, source_position={"x": 100, "y": 99}, target_position={"x": 200, "y": 99})
    low, high = wait_for(lambda: mass_range() != whole and mass_range())
    assert whole[0] < low < high < whole[1] / 2

    tab.locator("#predictions").get_by_role("link", name="species").click()
    act(tab, "Roll back")
    expect(tab.locator("#approval")).to_contain_text("It runs in shadow")
    tab.goto(f"{url}audit?people=true")
    expect(tab.locator("tbody b")).to_have_text(["rollback", "promote", "add"])


def test_a_real_run_shows_its_two_failed_spots(start, tmp_path, unpacked, tab):
    folder, url = watch(start, tab, tmp_path)
    tab.goto(url)
    shutil.copytree(
        unpacked("klebsiella-plate"), folder, dirs_exist_ok=True, copy_function=shutil.copy
    )
    expect(tab.locator(".plate a")).to_have_count(96)
    expect(tab.locator("#reshoot a")).to_have_text(["D5", "D6"])
    tab.get_by_role("searchbox").fill("kpn297")
    tab.keyboard.press("Enter")
    tab.get_by_role("link", name="KPN297").click()
    expect(tab.locator("output")).to_contain_text("m/z 2000 to 20997")


@sqlite_only
def test_hostile_text_stays_text_on_every_page(lab, server, tab):
    lab.add(HOSTILE, "clone", target=HOSTILE, classes=(HOSTILE, "other"), positive=HOSTILE)
    site = populate(lab, "north", HOSTILE)
    for address in (*map(site.address, PAGES), "/isolates/1", f"/search?q=A1{HOSTILE}"):
        assert tab.goto(server.url + address[1:]).ok
        assert tab.locator("main img, [onerror]").count() == 0, address
        if address not in ("/search", "/panel/promote", "/instruments"):
            assert HOSTILE.lower() in tab.locator("main").text_content().lower(), address

    # A training report is HTML by design, so it is kept from running anything.
    tab.goto(server.url + site.address("/models/{hash}/report")[1:])
    assert tab.evaluate("origin") == "null"
    tab.close()
    assert all(re.search("sandboxed|Content Security Policy", fault) for fault in tab.faults)
    tab.faults.clear()


@sqlite_only
@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1280, "light")])
def test_every_page_fits_the_screen_and_can_be_read(lab, server, width, scheme, tab):
    site = populate(lab, "north", "LONG" * 10)
    for spot, given in {
        "B1": {"flat": True},
        "B2": {"candidate": 0.5},
        "B3": {"candidate": 0},
    }.items():
        lab.shoot(f"{spot}0001", run="LONG" * 10 + " failed", spot=spot, **given)
    tab.set_viewport_size({"width": width, "height": 800})
    tab.emulate_media(color_scheme=scheme)
    faint_text = Path(__file__).with_name("faint_text.js").read_text()
    for address in (*map(site.address, PAGES), "/isolates/1", "/search?q=A1"):
        tab.goto(server.url + address[1:])
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, address
        assert tab.evaluate(faint_text) == [], address


@sqlite_only
def test_a_plate_needs_neither_colour_nor_a_mouse(lab, server, tab):
    lab.add_usual_models()
    lab.shoot("BTS", spot="A1")
    for spot, given in {
        "A2": {"cro": 0},
        "A3": {},
        "C3": {"cro": 0.5},
        "D1": {"flat": True},
    }.items():
        lab.shoot(f"{spot}0001", spot=spot, **given)
    lab.shoot("A20001", spot="D2", flat=True)
    tab.goto(server.url)
    signs = tab.locator(".plate .sign").all_text_contents()
    assert signs == ["QC", "●", "▲", "?", "↻", "✕"]

    tab.locator("#reshoot a").focus()
    for key, spot in zip(
        ("Tab", "ArrowRight", "ArrowRight", "ArrowDown"), ("A1", "A2", "A3", "C3"), strict=True
    ):
        tab.keyboard.press(key)
        expect(tab.locator(f"#spot-{spot}")).to_be_focused()
    lab.shoot("E10001", spot="E1")
    expect(tab.locator("#spot-E1")).to_be_visible()
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Isolate C30001")


@sqlite_only
def test_news_never_wipes_a_form_and_a_page_says_when_it_is_behind(lab, tab):
    lab.shoot(None, spot="B4")
    with serving(lab.engine, lab.sites) as server:
        tab.goto(server.link)
        assert tab.url == server.url
        tab.goto(f"{server.url}holding")
        expect(tab.locator("#held")).to_contain_text("B4 on bench")
        act(tab, "Assign a sample id", sample_id="no digits")
        expect(tab.locator("#held")).to_contain_text("does not fit the sample ids of site north")
        tab.locator("[name=sample_id]").fill("B27001")
        lab.shoot(None, spot="B5")
        expect(tab.locator("#paused")).to_be_visible()
        tab.get_by_role("button", name="Assign a sample id").click()
        expect(tab.locator("#held tbody tr")).to_contain_text(["B5 on bench"])
        assert [row.assigned_id for row in lab.rows("results")] == ["B27001", None]
    expect(tab.locator("#stale")).to_be_visible()
    tab.close()
    assert all("Failed to load resource" in fault for fault in tab.faults)
    tab.faults.clear()


@sqlite_only
def test_another_web_page_can_neither_read_nor_act(lab, server, tmp_path, tab):
    lab.shoot("B27001")
    retract = f"{server.url}api/isolates/1/retract"
    (tmp_path / "index.html").write_text(
        f'<a href="{server.url}isolates/1">link</a> <iframe src="{server.url}isolates/1"></iframe>'
        f'<form method="post" action="{retract}" enctype="text/plain">'
        """<input name='{"reason": "x' value='"}'><button>post</button></form>"""
    )
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        try:
            tab.goto(f"http://127.0.0.1:{other.server_port}/")
            assert "B27001" not in tab.frames[1].content()
            tried = """([url, options]) => fetch(url, options).then((r) => r.text(), () => "")"""
            post = {"method": "POST", "body": '{"reason": "x"}', "mode": "no-cors"}
            assert tab.evaluate(tried, [f"{server.url}api/isolates/1", {}]) == ""
            assert tab.evaluate(tried, [retract, post]) == ""
            tab.get_by_role("button").click()
            expect(tab.locator("body")).to_contain_text("other web pages are refused")
            tab.goto(f"http://127.0.0.1:{other.server_port}/")
            tab.get_by_role("link").click()
            expect(tab.get_by_role("heading", level=1)).to_have_text("Isolate B27001")
        finally:
            other.shutdown()
    assert lab.rows("audit") == []

    assert tab.goto(f"http://{REBOUND}:{server.port}/api/isolates/1").status == 403
    assert "B27001" not in tab.content()
    tab.close()
    tab.faults.clear()


@sqlite_only
def test_a_question_needs_its_own_yes_and_the_page_says_what_was_done(lab, server, tab):
    lab.add_usual_models()
    lab.record(lab.result("A260001"), lab.result("A260002"))
    lab.report()
    tab.goto(f"http://127.0.0.1:{server.port}/isolates/1")
    act(tab, "Correct the sample id", sample_id="A260002")
    yes = tab.get_by_role("button", name="Yes, do it")
    yes.wait_for()
    tab.locator("details[open] [name=sample_id]").fill("a260002")
    tab.get_by_role("button", name="Correct the sample id").click()
    yes.wait_for()
    assert lab.told() == []
    yes.click()
    expect(tab.locator("#done")).to_contain_text("A retraction is queued", timeout=60_000)
    assert all("409" in fault for fault in tab.faults)
    tab.faults.clear()
