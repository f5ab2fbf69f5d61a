"""A morning on the page of a whole installation: RabbitMQ, PostgreSQL, nginx and a LIS on MLLP."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from maldiwatch.laboratory.hl7.segments import parse
from maldiwatch_cli import simulator
from maldiwatch_cli.demo.lis import Lis, accept
from support.installation.laboratory import COLI
from support.installation.web import act, proxy_settings
from support.servers.nginx import PASSWORD, sign_on_proxy
from support.servers.processes import free_port, wait_for


@pytest.fixture
def lis():
    with Lis() as lis:
        yield lis


@pytest.fixture
def url(fleet, lis, tmp_path):
    """Of the proxy, in front of a hub with a worker."""
    (folder := tmp_path / "proxy").mkdir()
    port = free_port()
    proxy = proxy_settings(folder, f"https://localhost:{port}")
    fleet.settings = f"""
        [web.proxy]
        url = "{proxy["url"]}"
        secret_file = '{proxy["secret_file"]}'
        [sites.north]
        timezone = "Asia/Tokyo"
        settle_seconds = 0
        lis = {{ address = {lis.address.port}, test = true, retry_seconds = 0.2 }}
    """
    fleet.add("hub")
    fleet.add("worker")
    with sign_on_proxy(folder, port, fleet.page_port):
        yield proxy["url"]


def statuses(message):
    return {segment.get(11) for segment in parse(message) if segment.name == "OBX"}


def hang_up(message):
    raise ConnectionError


def test_a_supervisor_promotes_sees_a_report_delivered_and_retracts_it(
    fleet, lis, url, species_model, browser
):
    rng, instrument = np.random.default_rng(0), simulator.Instrument("a")
    folder = fleet.add_agent("north.bench")

    def shoot(sample_id, spot):
        isolate = simulator.culture(sample_id, COLI, rng)
        simulator.write(simulator.acquire(folder / "run", spot, isolate, instrument, rng))

    fleet.run("models", "add", species_model)
    fleet.run("users", "add", "nora", "--role", "approver", "--site", "north")
    fleet.wait()
    wait_for(lambda: "scoring with species" in fleet.logs()["worker"])

    # The proxy's certificate is from the test's own authority.
    with browser.new_context(ignore_https_errors=True) as stranger:
        assert stranger.request.get(f"{url}/today").status == 401
    nora = {"username": "nora", "password": PASSWORD}
    with browser.new_context(ignore_https_errors=True, http_credentials=nora) as context:
        context.set_default_timeout(120_000)
        tab = context.new_page()

        def go_to(section):
            tab.get_by_label("Sections").get_by_role("link", name=section, exact=True).click()

        tab.goto(f"{url}/today")
        expect(tab.locator("footer")).to_contain_text("nora")
        expect(tab.locator(".verdict")).to_have_text("No control yet today")
        tab.get_by_role("link", name="1 model in shadow").click()
        tab.get_by_role("checkbox").check()
        tab.get_by_role("button", name="Review 1").click()
        tab.get_by_label("Reason").fill("validated locally")
        tab.get_by_role("button", name="Promote 1 model at north").click()
        expect(tab.locator(".cell.serving")).to_have_count(1)

        go_to("Bench")
        shoot("ATCC 25922", "A1")
        shoot("B27001", "A2")
        tab.locator("#spot-A2").click()
        expect(tab.locator("#delivery")).to_contain_text(re.compile(f"{COLI}.*delivered", re.S))
        (report,) = lis.messages
        assert b"B27001" in report
        assert COLI.encode() in report

        lis.answer = hang_up
        tab.reload()
        act(tab, "Retract", reason="the wrong colony")
        expect(tab.locator("#done")).to_contain_text("A retraction is queued")
        go_to("Today")
        expect(tab.locator(".verdict")).to_contain_text(re.compile("passed today .* JST"))
        expect(tab.locator("#waiting")).to_contain_text("The LIS does not answer: 1 message")
        lis.answer = accept
        expect(tab.locator("#waiting")).to_contain_text("Nothing is waiting")
        assert (statuses(report), statuses(lis.messages[-1])) == ({"P"}, {"W"})
        assert b"B27001" in lis.messages[-1]

        tab.goto(f"{url}/audit?person=nora")
        expect(tab.locator("tbody b")).to_have_text(["retract", "promote"])
