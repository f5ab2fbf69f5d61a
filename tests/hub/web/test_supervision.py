"""Today, the panel, a model's page and the audit trail, in Chromium."""

import re
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from maldiwatch.store import audit
from maldiwatch.store.database import open_database, sqlite_url
from maldiwatch.store.reporting.performance import performance, performance_of_all
from maldiwatch_hub.actions import promotions
from maldiwatch_hub.actions.isolates import retract
from maldiwatch_hub.actions.messages import pause
from maldiwatch_hub.actions.sample_ids import assign
from maldiwatch_hub.drift.job import Drift
from maldiwatch_hub.web.access import PAGE_LENGTH
from support.installation.laboratory import COLI, KLEBSIELLA, Laboratory, sqlite_only
from support.installation.panel import ERRS, build_panel
from support.installation.web import act, client_of, serving
from support.servers.processes import wait_for

NO_LIS = "no LIS, and without one nothing is sent"
NO_SPECIES = "No species model serves here"


def calibrated(hour):
    at = f"2027-01-04T{hour:02}:00:00"
    return {"calibrated_at": at, "calibration_accepted": True, "calibration_ppm": 80.0}


def serving_names(lab):
    return [lab.cards[p.model_hash].name for p in lab.rows("promotions") if p.ended_at is None]


def read(client, path, **query):
    return client.get(f"/api/{path}", params=query).raise_for_status().json()


def count_statements(lab, client, page):
    return lab.count_statements(lambda: client.get(f"/{page}").raise_for_status())


class TestToday:
    def test_controls_count_on_the_sites_own_day_and_a_failure_outlasts_it(self, lab, client):
        zone = ZoneInfo("Pacific/Kiritimati")
        lab.configure(timezone=zone)
        local = datetime.now(zone)
        yesterday = local - local.replace(hour=0, minute=0, second=0) + timedelta(minutes=1)

        def verdict():
            (day,) = read(client, "today")["instruments"]
            return day["verdict"], [control["subject"] for control in day["failures"]]

        lab.shoot("BTS", run="a", age=yesterday + timedelta(minutes=1))
        lab.shoot("BTS", run="copied", backfill=True, acquired_at=None)
        assert verdict() == ("none", [])
        lab.shoot("BTS", run="b", age=yesterday, calibrant_ppm=1500.0)
        assert verdict() == ("failed", ["masses"])
        lab.shoot("QC 7", run="c")
        assert verdict() == ("failed", ["masses"])
        lab.shoot("BTS", run="c")
        assert verdict() == ("passed", [])

    @sqlite_only
    def test_a_control_that_could_not_be_checked_has_not_passed(self, lab, server, tab):
        lab.shoot("A260001")
        tab.goto(f"{server.url}today")
        expect(tab.locator(".verdict")).to_have_text("No control yet today")
        lab.shoot("QC 7")
        tab.reload()
        expect(tab.locator(".verdict")).to_contain_text("could not be checked")
        lab.shoot("BTS", **calibrated(7))
        Drift(lab.engine).chart_results()
        tab.reload()
        expect(tab.locator(".verdict")).to_contain_text(re.compile(r"passed today \d\d:\d\d"))
        expect(tab.locator("#today")).to_contain_text("2027-01-04 07:00")
        expect(tab.locator("#waiting")).to_contain_text("Nothing is waiting")

    @sqlite_only
    def test_all_that_waits_links_to_where_it_is_dealt_with(self, lab, server, tab):
        lab.add_usual_models()
        lab.add("candidate", "resistance", promote=())
        lab.shoot(None)
        lab.shoot("A260001")
        lab.report(deliver=False)
        lab.deliver("AE", "No such order")
        lab.shoot("A260002")
        lab.report(deliver=False)
        lab.deliver(None)
        lab.shoot("blank", run="spoilt")

        def follow(words, offered):
            tab.goto(f"{server.url}today")
            tab.locator("#waiting").get_by_role("link", name=words).click()
            expect(tab.locator("main")).to_contain_text(offered)

        follow("The LIS does not answer: 1 message", "waiting to go")
        follow("The LIS has rejected 1 message", "Send again")
        follow("1 spot on the holding list", "Assign a sample id")
        follow("holds 1 plate of bench", "Release")
        follow("1 model in shadow", "Shadow")
        lab.act(pause, "north", reason="the LIS is being upgraded")
        follow("The outbox is paused", "Resume sending")
        tab.go_back()
        expect(tab.locator("#waiting")).not_to_contain_text("does not answer")

    @sqlite_only
    def test_the_advice_to_calibrate_goes_once_it_has_been_followed(self, lab, server, tab):
        def advising():
            Drift(lab.engine).chart_results()
            found = []
            for page in ("", "today", "instruments", "instruments/north/bench"):
                tab.goto(server.url + page)
                found.append("calibrate the instrument" in tab.inner_text("main").lower())
            return found

        for shift in (0, 600):
            drifted = {"spot": None, "quality": {"shift_ppm": shift}, **calibrated(6)}
            lab.record(*(lab.result("A260001", **drifted) for _ in range(30)))
        assert advising() == [True] * 4
        lab.shoot("BTS", spot="A1", calibrant_ppm=1500.0, **calibrated(6))
        lab.shoot("A260002", spot="A2", **calibrated(7))
        assert advising() == [False] * 4
        expect(tab.locator("#warnings")).to_contain_text("shoot a calibrant again")


@sqlite_only
class TestAModelsPage:
    def test_a_promotion_warns_as_the_command_does(self, lab, server, tab):
        lab.configure(lis=None)
        key = lab.add("cro", "resistance", promote=())
        tab.goto(f"{server.url}models/{key}")
        for place in ("#approval", "#done"):
            expect(tab.locator(place)).to_contain_text(re.compile(f"{NO_LIS}.*{NO_SPECIES}", re.S))
            assert "go to the LIS" not in tab.locator("#approval").text_content()
            if place == "#approval":
                act(tab, "Promote at north", reason="validated")
        lab.configure()
        lab.add("species", "species")
        tab.reload()
        expect(tab.locator("#approval")).to_contain_text("its predictions go to the LIS")

    def test_a_rollback_says_what_will_serve_next(self, lab, server, tab):
        species, _ = lab.add_usual_models()
        second = lab.add("second", "resistance")
        for key, before, after in (
            (second, "cro 1 serves again", "cro 1 now serves"),
            (species, f"no model will serve.*{NO_SPECIES}", f"No model now serves.*{NO_SPECIES}"),
        ):
            tab.goto(f"{server.url}models/{key}")
            expect(tab.locator("#approval form")).to_contain_text(re.compile(before, re.S))
            act(tab, "Roll back")
            expect(tab.locator("#done")).to_contain_text(re.compile(after))

    def test_all_of_it_follows_a_colleagues_promotion(self, lab, server, tab):
        lab.add_usual_models()
        key = lab.add("candidate", "resistance", promote=())
        tab.clock.install()
        tab.goto(f"{server.url}models/{key}")
        lab.act(promotions.promote, key, "north", reason="a colleague's reason")
        wait_for(lambda: tab.clock.fast_forward(5000) or "serving" in tab.inner_text("h1"))
        followed = tab.inner_text("main")
        tab.reload()
        assert followed == tab.inner_text("main")
        assert "a colleague's reason" in followed

    def test_an_audit_entry_leads_to_its_site_and_the_whole_history(self, lab, server, tab):
        lab.configure("south")
        lab.add("old", "resistance", promote=["south"])
        new = lab.add("new", "resistance", promote=["south"])
        lab.act(promotions.roll_back, new, "south")
        tab.goto(f"{server.url}audit")
        tab.locator("tr", has_text="south").get_by_role("link", name="model old 1").click()
        expect(tab.locator("#approval")).to_contain_text(re.compile("At south.*is serving", re.S))
        history = tab.locator("section", has_text="History").locator("tbody tr")
        expect(history).to_contain_text(
            ["old 1 is restored", "old 1 is replaced", "promote", "add"]
        )

    def test_each_count_says_whether_it_is_of_spectra_or_isolates(self, lab, server, tab):
        key = lab.add("cro", "resistance", evaluation={"cv": {"n": 120, "isolates": 40}})
        lab.work_up([(True, 0.9), (True, 0.1)])
        tab.goto(f"{server.url}models/{key}")
        trained = tab.locator("section", has_text="In training").locator("table")
        expect(trained).to_contain_text(re.compile(r"Spectra\s*Isolates.*120\s*40", re.S))
        expect(tab.locator("#rates")).to_contain_text("1 of 2 isolates")


@sqlite_only
class TestPromotingSeveral:
    @pytest.fixture
    def keys(self, lab):
        return {
            "cro": lab.add("cro", "resistance", promote=()),
            "kpn": lab.add("kpn", "resistance", organism=KLEBSIELLA, promote=()),
            "species": lab.add("species", "species", promote=()),
        }

    def review(self, tab, server, *names):
        tab.goto(f"{server.url}panel")
        for name in names:
            tab.get_by_role("checkbox", name=f"Choose {name} 1").check()
        tab.get_by_role("button", name=f"Review {len(names)} for promotion").click()

    def submit(self, tab):
        tab.get_by_label("Reason").fill("validated")
        tab.get_by_role("button", name="Promote").click()

    def test_each_ones_warnings_come_first(self, lab, keys, server, tab):
        self.review(tab, server, "cro", "kpn")
        expect(tab.locator("main")).to_contain_text(NO_SPECIES)
        expect(tab.locator(".candidate")).to_contain_text(["needs a reason"] * 2)
        tab.go_back()
        tab.get_by_role("button", name="Tick all").click()
        tab.get_by_role("button", name="Review 3").click()
        expect(tab.locator(".candidate")).to_have_count(3)
        expect(tab.locator("main")).not_to_contain_text(NO_SPECIES)
        self.submit(tab)
        expect(tab.locator(".cell.serving")).to_have_count(3)
        expect(tab.locator("#done")).to_contain_text("serves at north")
        assert tab.inner_text("#done").count("serves at north") == 3
        assert NO_SPECIES not in tab.inner_text("#done")

    def test_none_is_promoted_if_a_colleague_has_acted(self, lab, keys, server, tab):
        self.review(tab, server, *keys)
        expect(tab.locator(".candidate")).to_have_count(3)
        lab.add("theirs", "resistance")
        lab.act(promotions.retire, keys["kpn"])
        self.submit(tab)
        account = f"None of the 3 .*ceftriaxone in {COLI} at north has changed.*kpn 1 is retired"
        expect(tab.locator("#approval [role=alert]")).to_contain_text(re.compile(account, re.S))
        assert serving_names(lab) == ["theirs"]
        assert all("409" in fault for fault in tab.faults)
        tab.faults.clear()

        tab.reload()
        expect(tab.locator(".candidate", has_text="cro 1")).to_contain_text("replaces theirs 1")
        expect(tab.locator("#approval")).to_have_count(0)
        tab.locator(".candidate", has_text="kpn 1").get_by_text("Leave it out").click()
        self.submit(tab)
        expect(tab.locator("#done")).to_contain_text("in place of theirs 1")
        assert sorted(serving_names(lab)) == ["cro", "species"]

    def test_ticks_outlast_news_and_two_versions_are_refused(self, lab, keys, server, tab):
        tab.clock.install()
        tab.goto(f"{server.url}panel")
        tab.get_by_role("checkbox", name="Choose cro 1").check()
        lab.add("rival", "resistance", promote=())
        rival = tab.get_by_role("checkbox", name="Choose rival 1")
        wait_for(lambda: tab.clock.fast_forward(10_000) or rival.count())
        rival.check()
        tab.get_by_role("button", name="Review 2").click()
        expect(tab.locator("#refusals")).to_contain_text("promote one of them")


class TestAHundredModels:
    @pytest.fixture(scope="class")
    @staticmethod
    def site(tmp_path_factory):
        lab = Laboratory(open_database(sqlite_url(tmp_path_factory.mktemp("panel") / "hub.db")))
        lab.panel = build_panel(lab, isolates=60)
        with serving(lab.engine, lab.sites) as lab.server:
            yield lab
        lab.engine.dispose()

    def test_a_report_is_shown_in_the_order_of_its_drugs(self, site):
        with client_of(site.server) as client:
            species, *drugs = (said["target"] for said in read(client, "isolates/1")["in_lis"])
        assert (species, drugs) == ("species", sorted(drugs))

    def test_an_error_signal_names_its_version_and_what_to_do(self, site, tab):
        version = site.cards[site.panel.pairs[ERRS][0]].version
        tab.goto(site.server.link)
        tab.get_by_role("link", name="Panel", exact=True).click()
        expect(tab.locator(".cell")).to_have_count(93)
        signal = tab.locator(".error-signal")
        expect(signal).to_contain_text(re.compile(f"{version} errs too often.*roll it back", re.S))
        expect(tab.locator(".cell.alarmed")).to_contain_text(f"Serving {version}")
        tab.get_by_role("link", name="Today").click()
        tab.locator("#waiting").get_by_role("link", name=version).click()
        expect(tab.locator("#approval")).to_contain_text("Roll back")

    def test_the_pages_fit_a_phone_in_the_dark(self, site, tab):
        tab.set_viewport_size({"width": 360, "height": 800})
        tab.emulate_media(color_scheme="dark")
        tab.goto(site.server.link)
        faint_text = Path(__file__).with_name("faint_text.js").read_text()
        for address in ("panel", "today", "instruments/north/bench"):
            tab.goto(site.server.url + address)
            assert tab.evaluate("document.documentElement.scrollWidth") <= 360, address
            assert tab.evaluate(faint_text) == [], address
        rows = {link.bounding_box()["y"] for link in tab.locator("#sections a").all()}
        assert len(rows) == 2

    @pytest.mark.parametrize("page", ["panel", "models", "today", "instruments/north/bench"])
    def test_no_page_has_a_query_for_each_model(self, site, page):
        with client_of(site.server) as client:
            assert count_statements(site, client, page) < 45


def test_no_page_has_a_query_for_each_site(lab, client):
    sites = [f"site{number:02}" for number in range(60)]
    for site in sites:
        lab.configure(site, timezone="Asia/Tokyo")
    for site in sites[::-10]:
        lab.record(lab.result("A260001"), lab.result(None), site=site)
    for page in ("", "today", "plates", "holding", "parked", "audit", "search?q=a26"):
        assert count_statements(lab, client, page) < 45, page
    # The filter names every site, so that it takes many statements.
    for query in ({}, {"since": "2020-01-01"}):
        assert [plate["site"] for plate in read(client, "plates", **query)["plates"]] == sites[
            9::10
        ]


def test_the_panels_figures_are_those_of_each_model_alone(lab, client):
    lab.add_usual_models()
    lab.add("taught", "resistance", promote=(), trained_on=("a" * 16,))
    lab.add("kpn", "resistance", organism=KLEBSIELLA, instruments=["another"])
    lab.work_up([(True, 0.9), (True, 0.1), (True, 0.5), (False, 0.1), (False, 0.1)], taught=0.5)
    lab.work_up([(True, 0.1)], fid_sha1="a" * 40)
    lab.work_up([(False, 0.9)], site="south")
    Drift(lab.engine).chart_results()
    with lab.engine.connect() as connection:
        alone = {key: performance(connection, key, "north") for key in lab.cards}
        assert performance_of_all(connection, lab.cards, "north") == alone
    pairs = read(client, "panel")["pairs"]
    cro, taught = pairs[COLI]["ceftriaxone"]
    counts = [cro["rates"][rate] for rate in ("very_major", "major", "no_call")]
    assert [(rate["count"], rate["total"]) for rate in counts] == [(2, 4), (0, 2), (1, 6)]
    assert taught["waits_for"][-1] == "27 more R and 28 more S isolates"
    assert pairs[KLEBSIELLA]["ceftriaxone"][0]["waits_for"] == ["labels, to call on bench"]


def test_the_audit_trail_is_filtered_by_sample_person_and_day(lab, client):
    zone = ZoneInfo("Pacific/Kiritimati")
    lab.configure(timezone=zone)
    lab.add_usual_models()
    lab.record(*map(lab.result, ("M100007_1", "M100007_2", "M100008")))
    lab.report()
    lab.act(retract, 2)
    lab.act(assign, 3, "M100009")

    def found(**query):
        return {entry["action"] for entry in read(client, "audit", **query)["entries"]}

    assert found(sample="m100007-1") == {"report", "delivered"}
    assert (
        found(sample="M100007_2", person=" ADA") == {"retract"} == found(sample="M100007", people=1)
    )
    assert found(sample="M100008", people=1) == found(sample="M100009", people=1) == {"assign"}
    assert found(sample="M1000") == found(person="ad") == found(person="%") == set()
    (at,) = {entry.at for entry in lab.rows("audit") if entry.action == "retract"}
    day, one = at.astimezone(zone).date(), timedelta(days=1)
    assert "retract" in found(since=day, until=day)
    assert "retract" not in found(since=day + one) | found(until=day - one)
    assert client.get("/api/audit?since=0001-01-01").status_code == 422


def test_a_person_or_sample_with_dates_is_paged_and_stays_within_the_users_sites(lab, sign_on):
    lab.configure("south")
    for site in ("north", "south"):
        lab.shoot("M100007", site=site)
    for isolate in (1, 2):
        lab.act(retract, isolate)
    with lab.engine.begin() as connection:
        for _ in range(PAGE_LENGTH):
            audit.note(connection, "ada", "release", "isolate 1", site="north")
    vera = sign_on("vera", north="viewer")
    for query in ({"person": "ada"}, {"sample": "M100007"}):
        first = read(vera, "audit", since="2020-01-01", **query)
        second = read(vera, "audit", since="2020-01-01", before=first["older"], **query)
        assert first == read(vera, "audit", **query)
        assert second == read(vera, "audit", before=first["older"], **query)
        assert [e["site"] for e in second["entries"] if e["action"] == "retract"] == ["north"]


@sqlite_only
def test_the_audit_trails_tabs_keep_its_filters(lab, server, tab):
    lab.record(*map(lab.result, ("M100007_1", "M100007_2")))
    for isolate in (1, 2):
        lab.act(retract, isolate)
    tab.goto(f"{server.url}audit")
    tab.locator("main").get_by_label("Sample id").fill("M100007-2")
    tab.get_by_label("From").fill(f"{datetime.now(UTC).date() - timedelta(days=1)}")
    tab.get_by_role("button", name="Filter").click()
    tab.get_by_role("link", name="By people").click()
    expect(tab.locator("tbody b")).to_have_text(["retract"])
