"""A day at the bench, in Chromium. The tests share one hub, and each has a site of its own."""

import itertools
import re
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec import structs
from playwright.sync_api import expect

from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.models.scoring import score
from maldiwatch.senders import Sender
from maldiwatch.store.admin import users
from maldiwatch.store.database import open_database, sqlite_url
from maldiwatch_cli import simulator
from maldiwatch_hub.actions import isolates, promotions
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_hub.reporting.tracing import find_isolates
from support.installation.laboratory import COLI, Laboratory
from support.installation.web import SECRET, act, grant, proxy_settings, serving

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Laboratory(open_database(sqlite_url(tmp_path_factory.mktemp("bench") / "hub.db")))
    lab.models = lab.add_usual_models()
    yield lab
    lab.engine.dispose()


@pytest.fixture(scope="module")
def server(lab):
    with serving(lab.engine, lab.sites) as server:
        yield server


@pytest.fixture
def site(lab, server, tab):
    """A new site where the usual models serve, and what a test does there."""
    name = f"site{next(NUMBERS)}"
    lab.report()
    lab.configure(name)
    for model in lab.models:
        lab.act(promotions.promote, model, name)

    def rows(table):
        return [row for row in lab.rows(table) if row.site == name]

    def acquire(sample_id, spot, run="run", instrument="a", **options):
        rng = np.random.default_rng(0)
        culture, made_by = simulator.culture(sample_id, COLI, rng), simulator.Instrument(instrument)
        files = simulator.acquire(Path("/data", run), spot, culture, made_by, rng, **options)
        return replace(files, written_at=time.time())

    def send(files):
        sender = Sender(name, "bench")
        Intake(lab.engine, lab.sites).archive([Message(Kind.LIVE, sender, pack(files))])
        lab.record(*score(files, [], sender), site=name)

    return SimpleNamespace(
        name=name,
        rows=rows,
        acquire=acquire,
        send=send,
        shoot=partial(lab.shoot, site=name),
        open=lambda path="", query="": tab.goto(f"{server.url}{path}?site={name}{query}"),
        isolate=lambda: f"isolates/{rows('isolates')[0].id}",
    )


def scan(tab, sample_id):
    with tab.expect_navigation():
        tab.keyboard.type(f"{sample_id}\n")


def test_an_isolate_first_says_what_the_lis_holds(lab, site, tab):
    site.shoot("A260001", cro=0.95, spot="A1")
    lab.report()
    site.shoot("A260001", cro=0.75, spot="A2")
    site.shoot("A260001", cro=0.01, spot="A3", backfill=True)
    lab.report()
    lab.act(promotions.roll_back, lab.models[1], site.name)
    lab.report()
    site.open(site.isolate())
    first = tab.locator("main .card:visible").first
    expect(first).to_contain_text(
        re.compile(r"In the LIS.*likely probability 0.95, by cro 1", re.S)
    )
    expect(tab.locator("#predictions")).to_contain_text(
        re.compile(r"sent stands above.*0.85", re.S)
    )
    expect(tab.locator("#spots li").filter(has_text="set aside")).to_contain_text(["A3"])
    expect(tab.locator("#messages pre")).to_be_hidden()


def test_a_scanned_id_is_found_as_it_is_shown_and_says_that_it_was_withdrawn(lab, site, tab):
    site.shoot("M100007_2", run="first")
    site.shoot("M100007_3", run="first")
    lab.report()
    site.shoot("BTS", run="first", flat=True)
    lab.report()
    site.open()
    for typed in ("M100007-2", "m100007_2", "M100007.2"):
        scan(tab, typed)
        expect(tab.locator("tbody th")).to_have_text(["M100007-2"])
        with lab.engine.connect() as connection:
            assert [found.number for found in find_isolates(connection, typed, None, {})] == ["2"]
    expect(tab.locator("tbody")).to_contain_text("Withdrawn")
    lab.act(isolates.retract, site.rows("isolates")[0].id)
    scan(tab, "M100007-2")
    expect(tab.locator("tbody")).to_contain_text("Withdrawn. A person retracted")


def test_a_truncated_fid_is_to_be_shot_again_at_its_place(site, tab):
    long_ago = datetime.now(UTC) - timedelta(days=400)
    site.send(site.acquire("A260001", "A5", at=long_ago))
    whole = site.acquire("A260002", "A6", at=long_ago)
    site.send(replace(whole, data=whole.data[:999]))
    site.open()
    expect(tab.locator("#spot-A6")).to_have_accessible_name(re.compile("Shoot again.*truncated"))
    expect(tab.locator("#reshoot a")).to_have_text(["A6"])
    site.send(whole)
    expect(tab.locator("#reshoot")).to_contain_text("Nothing needs another shot")
    assert (len(site.rows("plates")), len(site.rows("isolates"))) == (1, 2)


def test_plates_are_dated_ordered_and_filtered_by_acquisition(lab, site, tab):
    lab.configure(site.name, timezone="Asia/Tokyo")
    for run, serial, shot in (
        ("May 50%", "1", "2021-05-01T20:00"),
        ("June", "2", "2021-06-01T10:00"),
        ("April", "1", "2021-04-01T10:00"),
        ("April", "1", "2021-04-01T09:00"),
    ):
        site.shoot("A260001", run=run, serial=serial, backfill=True, acquired_at=f"{shot}Z")
    site.open("plates")
    names = tab.locator("tbody th a")
    expect(names).to_have_text(["June", "May 50%", "April"])
    expect(tab.locator("tbody tr").last.locator("time")).to_have_text(
        ["1 Apr 2021 18:00 JST", "1 Apr 2021 19:00 JST"]
    )
    tab.get_by_label("Instrument").select_option("bench")
    tab.get_by_role("button", name="Filter").click()
    expect(names).to_have_text(["May 50%", "April"])
    tab.get_by_label("From").fill("2021-05-02")
    tab.get_by_role("button", name="Filter").click()
    expect(names).to_have_text(["May 50%"])
    for query, found in (
        ("&name=jUN", ["June"]),
        ("&name=%25", ["May 50%"]),
        ("&until=2021-05-01", ["April"]),
    ):
        site.open("plates", query)
        expect(names).to_have_text(found)
    names.click()
    expect(tab.locator(".heading")).to_contain_text("the latest 1 Apr 2021 19:00 JST")


def test_a_well_that_is_shot_again_in_a_new_run_clears_and_is_drawn(site, tab):
    site.send(site.acquire("A260001", "C7", failed=True))
    site.open()
    tab.locator("#reshoot a").click()
    expect(tab.locator("#drawn h2")).to_have_text("Spectrum of C7 failed")
    expect(tab.locator("output")).to_contain_text("m/z")
    with tab.expect_response("**/spectrum") as drawn:
        site.send(site.acquire("A260001", "A1", run="again"))
    assert max(drawn.value.json()["intensity"]) > 0
    expect(tab.locator("#drawn h2")).to_have_text("Spectrum of A1")
    expect(tab.locator("output")).to_contain_text("m/z")
    site.open(f"plates/{site.rows('plates')[0].id}")
    expect(tab.locator("#reshoot")).to_contain_text("Nothing needs another shot")
    expect(tab.locator("#spot-C7")).to_have_text("✕")


def test_the_banner_and_the_list_name_the_same_failed_controls(lab, site, tab):
    banner, listed = tab.get_by_text("A control has failed, so nothing"), tab.locator("#reshoot li")
    site.shoot("BTS", spot="A1", flat=True)
    site.shoot("QC strain", spot="A1")
    site.open()
    expect(banner).to_be_visible()
    expect(listed).to_contain_text([re.compile(r"A1\s+BTS")])
    expect(tab.locator("#spot-A1")).to_have_accessible_name(re.compile("QC strain.*shot again"))
    site.shoot("BTS", spot="A2", flat=True)
    site.shoot("A260001", run="later")
    site.open()
    expect(banner).to_be_visible()
    expect(listed).to_contain_text([re.compile("BTS.*earlier plate", re.S)])
    site.open(f"plates/{site.rows('plates')[0].id}")
    act(tab, "Release the plate", reason="calibrated by hand")
    expect(tab.locator("#reshoot")).to_contain_text("Nothing needs another shot")
    expect(banner).to_be_hidden()


def test_a_failed_sample_stays_listed_when_its_position_is_used_again(site, tab):
    site.shoot("A260001", spot="B2", flat=True)
    site.shoot("A260002", spot="B2")
    site.open()
    expect(tab.locator("#reshoot li")).to_contain_text([re.compile(r"B2\s+A260001")])
    expect(tab.locator(".rows tbody bdi")).to_have_text(["A260002", "A260001"])
    site.shoot("A260001", spot="B3")
    site.open()
    expect(tab.locator("#reshoot")).to_contain_text("Nothing needs another shot")


def test_a_retracted_isolate_loses_its_triangle_until_it_is_released(lab, site, tab):
    site.shoot("A260001", spot="B2")
    lab.report()
    site.open()
    expect(tab.locator("#spot-B2 .sign")).to_have_text("▲")
    lab.act(isolates.retract, site.rows("isolates")[0].id)
    expect(tab.locator("#spot-B2 .sign")).to_have_text("⊘")
    expect(tab.locator(".rows")).not_to_contain_text("likely")
    lab.act(isolates.release, site.rows("isolates")[0].id)
    site.open()
    expect(tab.locator("#spot-B2 .sign")).to_have_text("▲")


def test_an_isolate_shot_before_promotion_can_be_released(lab, site, tab):
    for model in lab.models:
        lab.act(promotions.roll_back, model, site.name)
    site.shoot("A260001")
    assert lab.told() == []
    for model in lab.models:
        lab.act(promotions.promote, model, site.name)
    site.open(site.isolate())
    act(tab, "Release", reason="approved since")
    expect(tab.locator("#done")).to_contain_text("Released")
    assert lab.told() == [{"SPECIES": COLI, "CRO": "LIKELY"}]


def test_every_time_names_its_zone(lab, site, tab):
    lab.configure(site.name, timezone="America/Lima")
    site.shoot("A260001")
    lab.report()
    for path in ("", "plates", site.isolate(), "audit"):
        site.open(path)
        times = tab.locator("main time[datetime]")
        expect(times.first).to_contain_text(re.compile(r"\d UTC-05$"))
        assert all(re.search(r":\d\d [A-Z]{3}", text) for text in times.all_text_contents())


def test_three_serial_numbers_are_three_instruments(lab, site, tab):
    for name in "abc":
        site.send(site.acquire(f"A26000{ord(name)}", "A1", instrument=name))
    while Drift(lab.engine).chart_results():
        pass
    site.open("instruments")
    expect(tab.locator(f"main a[href^='/instruments/{site.name}/']")).to_have_count(3)
    site.open("plates")
    expect(tab.locator("[data-label=Instrument]")).to_have_text(
        [re.compile("^bench-sn")] * 2 + ["bench"]
    )


def test_a_plate_that_is_filled_by_columns_keeps_its_96_spots(site, tab):
    for column, row in itertools.product("12", "ABCDEF"):
        site.shoot(f"A2600{column}", spot=row + column)
    site.open()
    expect(tab.locator(".plate td:not(.corner)")).to_have_count(96)


def test_the_plot_has_an_intensity_axis_and_a_peak_says_that_it_is_absent(lab, site, tab):
    files, sender = site.acquire("A260001", "A1"), Sender(site.name, "bench")
    Intake(lab.engine, lab.sites).archive([Message(Kind.LIVE, sender, pack(files))])
    result = lab.result("A260001", id=files.id(sender))
    species, cro = result.predictions
    cro = structs.replace(cro, peaks=(5381.0, 9060.0), absent=(9060.0,))
    lab.record(replace(result, predictions=(species, cro)), site=site.name)
    lab.report()
    tab.add_init_script(
        """const write = CanvasRenderingContext2D.prototype.fillText; window.written = [];
        CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
          written.push(String(text)); write.call(this, text, ...place); };"""
    )
    site.open(site.isolate())
    expect(tab.locator("button.peak")).to_have_text(["5381", "9060 weak or absent"])
    expect(tab.locator("output")).to_contain_text("m/z")
    written = tab.evaluate("written")
    assert written[0] == "0"
    assert written.index("Intensity") >= 2

    tab.locator("canvas").focus()
    scan(tab, "0042")
    expect(tab.get_by_role("heading", level=1)).to_contain_text("“0042”")


def test_a_request_for_a_spectrum_that_fails_says_so(site, tab):
    site.send(site.acquire("A260001", "A1"))
    for fail, said in (
        (lambda route: route.abort(), "did not answer"),
        (lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), "error 502"),
    ):
        tab.route("**/spectrum", fail)
        site.open(site.isolate())
        expect(tab.locator("#spectrum [role=alert]")).to_contain_text(said)
    assert all("Failed to load resource" in fault for fault in tab.faults)
    tab.faults.clear()


def test_news_keeps_focus_and_typed_text_with_their_own_spot(site, tab):
    site.shoot(None, spot="B4")
    site.open("holding")
    form = tab.locator("tr").filter(has_text="B4 on").locator("details").first
    form.locator("summary").click()
    form.locator("[name=sample_id]").fill("B27")
    form.locator("summary").click()
    site.shoot(None, spot="B5")
    newer = tab.locator("tr").filter(has_text="B5 on")
    expect(newer.locator("[name=sample_id]")).to_have_value("")
    expect(form.locator("summary")).to_be_focused()
    expect(form.locator("[name=sample_id]")).to_have_value("B27")


def test_a_revoked_account_is_told_so_and_sees_no_more(lab, site, tab, tmp_path):
    site.shoot("A260001")
    grant(lab, "vera", **{site.name: "viewer"})
    proxy = proxy_settings(tmp_path, "https://127.0.0.1")
    with serving(lab.engine, lab.sites, proxy=proxy) as behind:
        tab.set_extra_http_headers({"x-proxy-secret": SECRET, "x-remote-user": "vera"})
        tab.goto(f"http://127.0.0.1:{behind.port}/")
        expect(tab.locator("main")).to_contain_text("A260001")
        with lab.engine.begin() as connection:
            users.revoke(connection, "vera", None, actor="ada", reason="has left")
        expect(tab.locator("main")).to_have_text(re.compile("^You are signed on as vera.*revoked"))
    assert all("403" in fault for fault in tab.faults)
    tab.faults.clear()
