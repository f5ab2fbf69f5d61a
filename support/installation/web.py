"""The page on a real socket, its users, and a real Chromium to open it in."""

from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pytest

from support.servers.processes import running
from support.servers.programs import find_program

SECRET = "0123456789abcdef" * 4
REBOUND = "rebound.test"
"""A name that Chromium resolves to 127.0.0.1. It resolves no other but localhost."""


@contextmanager
def serving(engine, sites, collectors=(), **settings):
    from maldiwatch_hub.web.server import WebServer
    from maldiwatch_hub.web.settings import WebSettings

    web = WebSettings(listen="127.0.0.1:0", **settings)
    with TemporaryDirectory() as home:
        server = WebServer(engine, web, sites, Path(home), collectors)
    with running(server.run):
        yield server


def client_of(server, **headers):
    import httpx

    if server.token:
        headers.setdefault("authorization", f"Bearer {server.token}")
    # No TLS is spoken, and loading the authorities would take longer than most tests.
    options = {"timeout": 120, "trust_env": False, "verify": False}
    return httpx.Client(base_url=f"http://127.0.0.1:{server.port}", headers=headers, **options)


def proxy_settings(folder, url="https://localhost"):
    (folder / "secret").write_text(f"{SECRET}\n")
    return {"url": url, "secret_file": folder / "secret"}


def grant(lab, name, **roles):
    """`grant(lab, "vera", north="viewer")`. The site `everywhere` is all sites."""
    from maldiwatch.store.admin import users

    for site, role in roles.items():
        site = users.ALL_SITES if site == "everywhere" else site
        with lab.engine.begin() as connection:
            users.grant(connection, name, site, users.UserRole(role), actor="ada", reason="a test")


@pytest.fixture
def server(lab):
    """The page of `lab` on loopback, with no sign-on proxy."""
    with serving(lab.engine, lab.sites) as server:
        yield server


@pytest.fixture
def client(server):
    with client_of(server) as client:
        yield client


@pytest.fixture
def sign_on(lab, tmp_path):
    """`sign_on("vera", north="viewer")` is a client that says what the proxy would say of her."""
    clients = []

    def sign_on(name, **roles):
        grant(lab, name, **roles)
        said = {"host": "localhost", "x-proxy-secret": SECRET, "x-remote-user": name.encode()}
        clients.append(client_of(server, **said))
        return clients[-1]

    with serving(lab.engine, lab.sites, proxy=proxy_settings(tmp_path)) as server:
        yield sign_on
        for client in clients:
            client.close()


@contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=120_000)
    names = f"MAP {REBOUND} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_program("chromium", apt="chromium"),
            args=[f"--host-resolver-rules={names}", "--no-proxy-server"],
        )


def act(scope, name, **fields):
    """Open one of the page's actions, fill it in and send it."""
    action = scope.locator("details.action").filter(has_text=name).first
    action.locator("summary").click()
    for field, value in fields.items():
        action.locator(f"[name={field}]").fill(value)
    action.get_by_role("button").click()


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, no other test can start an event loop."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(browser, request):
    """A page that fails its test on a script error, a dialog or a request to another host.

    Name it after the server among a test's fixtures, so that it closes first. It has
    followed that server's link.
    A test that expects the browser to complain clears `.faults`.
    """
    with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(120_000)
        if "server" in request.fixturenames:
            context.request.get(request.getfixturevalue("server").link, max_redirects=0)
        page = context.new_page()
        page.faults = faults = []

        def note_outside(request):
            if urlsplit(request.url).hostname not in ("127.0.0.1", None):
                faults.append(request.url)

        page.on("request", note_outside)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda said: said.type == "error" and faults.append(said.text))
        yield page
    assert faults == []
