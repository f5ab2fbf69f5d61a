"""Sites and roles. The routes are read from the application, so a new one is tested at once."""

import re

import pytest

from maldiwatch.store.database import load_tables
from support.installation.laboratory import sqlite_only
from support.installation.routes import populate, routes

READS, WRITES = routes()
FOR_ALL_SITES = {"/metrics", "/models/{hash}/report"}


@pytest.fixture
def north(lab):
    return populate(lab, "north", "NRTH")


@pytest.fixture
def south(lab, north):
    return populate(lab, "south", "STH0")


def everything_stored(lab):
    return {name: lab.rows(name) for name in load_tables().tables}


def test_a_user_of_one_site_reads_nothing_of_another(sign_on, north, south):
    nora, head = sign_on("nora", north="approver"), sign_on("head", everywhere="viewer")
    queries = [{}, {"q": "A1"}, {"q": "sth"}, {"instrument": "bench"}, {"people": True}]
    queries += [{"site": "south"}, *({"before": cursor} for cursor in south.cursors)]
    for route in READS:
        addresses = {north.address(route), south.address(route)}
        for address in addresses:
            for query in queries:
                seen = nora.get(address, params=query)
                assert seen.status_code in (200, 403, 404), (address, query)
                # A page may repeat its query in a link.
                text = seen.text.replace("site=south", "")
                assert not re.search("south|STH0", text), (address, query)
        own = nora.get(north.address(route)).status_code
        assert own == (403 if route in FOR_ALL_SITES else 200), route
        assert head.get(south.address(route)).status_code == 200, route
        if len(addresses) == 2:
            absent = re.sub(r"/\d+", "/999", south.address(route)).replace("south", "nowhere")
            theirs = nora.get(south.address(route))
            assert (theirs.status_code, theirs.text) == (404, nora.get(absent).text), route


@pytest.mark.parametrize(
    "address",
    [
        "/",
        "/plates",
        "/search?q=a1",
        "/holding",
        "/parked",
        "/audit",
        "/audit?people=1",
        "/instruments",
        "/clones",
    ],
)
@sqlite_only
def test_each_list_does_show_a_site_to_its_own_users(sign_on, south, address):
    sam = sign_on("sam", south="viewer")
    in_api = "/api/bench" if address == "/" else f"/api{address}"
    for text in (sam.get(address).text, sam.get(in_api).text):
        assert re.search("south|STH0", text)
        assert not re.search("north|NRTH", text)


@sqlite_only
def test_another_site_changes_not_even_a_count(lab, sign_on, north):
    nora = sign_on("nora", north="viewer")

    def read():
        answers = {route: nora.get(north.address(route), params={"q": "A1"}) for route in READS}
        counts = re.findall(r'class="count">\d+', answers["/"].text)
        return counts, {route: answers[route].text for route in READS if route.startswith("/api")}

    before = read()
    populate(lab, "south", "STH0")
    assert read() == before


def test_a_user_of_one_site_changes_nothing_at_another(lab, sign_on, south):
    nora = sign_on("nora", north="approver")
    both = sign_on("both", north="approver", south="viewer")
    before = everything_stored(lab)
    for route in WRITES:
        assert nora.post(south.address(route), json=south.body(route)).status_code == 404, route
        assert both.post(south.address(route), json=south.body(route)).status_code == 403, route
    assert everything_stored(lab) == before


@pytest.mark.parametrize("route", WRITES)
@sqlite_only
def test_each_write_needs_its_role_and_is_audited_by_name(lab, sign_on, north, route):
    ranks = ["viewer", "operator", "approver"][: 3 if "/models/" in route else 2]
    *lesser, enough = [sign_on(f"Zoë the {role}", north=role) for role in ranks]
    address, body = north.address(route), north.body(route)
    if route.endswith("/promote"):
        rollback = "/api/models/{hash}/rollback"
        enough.post(north.address(rollback), json=north.body(rollback)).raise_for_status()
    if route.endswith("/unassign"):
        assignment = north.body("/{id}/assign")
        enough.post(address.replace("unassign", "assign"), json=assignment).raise_for_status()
    before = everything_stored(lab)
    for client in lesser:
        assert client.post(address, json=body).status_code == 403
    assert everything_stored(lab) == before
    assert enough.post(address, json=body).status_code == 204
    entries = [e for e in lab.rows("audit")[len(before["audit"]) :] if e.actor != "maldiwatch"]
    # To watch a cluster is an act on it, and on the new clone.
    assert len(entries) == (2 if route == "/api/clusters/{id}/watch" else 1)
    entry = entries[-1]
    assert (entry.actor, entry.site, entry.reason) == (f"Zoë the {ranks[-1]}", "north", "a test")


@sqlite_only
def test_a_page_offers_only_what_the_role_allows(sign_on, north):
    def offered(client):
        pages = "".join(client.get(north.address(route)).text for route in READS)
        return set(re.findall(r'method="post" action="[^"]*/(\w+)"', pages))

    assert offered(sign_on("vera", north="viewer")) == set()
    operating = {"assign", "dismiss", "release", "retract", "resend", "rewrite", "drop", "resume"}
    operating |= {"watch", "add", "remove", "confirm", "reject", "undo", "end", "acknowledge"}
    assert offered(sign_on("otto", north="operator")) == operating
    assert offered(sign_on("anna", north="approver")) == {*operating, "rollback"}


@sqlite_only
def test_a_person_with_no_role_is_told_so_on_every_route(sign_on, north):
    stranger = sign_on("stranger")
    answers = [stranger.get(north.address(r)) for r in READS if r != "/api/openapi.json"]
    answers += [stranger.post(north.address(r), json=north.body(r)) for r in WRITES]
    for answer in answers:
        assert answer.status_code == 403, answer.url
        assert "maldiwatch users add" in answer.text


@sqlite_only
def test_the_openapi_description_names_every_api_route(client):
    described = client.get("/api/openapi.json").json()["paths"]
    in_api = {route for route in READS + WRITES if route.startswith("/api/")}
    in_api |= {"/api/documents/packet", "/api/documents/summary"}
    assert set(described) == in_api - {"/api/openapi.json"}
    assert all(call["description"] for calls in described.values() for call in calls.values())
    pages = {route for route in READS if not route.startswith("/api/")} - FOR_ALL_SITES - {"/"}
    assert {f"/api{page}" for page in pages} <= in_api
