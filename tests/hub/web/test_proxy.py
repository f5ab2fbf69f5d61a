"""The page behind deploy/proxy's nginx."""

from types import SimpleNamespace

import httpx
import pytest

from support.installation.laboratory import sqlite_only
from support.installation.web import SECRET, client_of, grant, proxy_settings, serving
from support.servers.nginx import PASSWORD, sign_on_proxy
from support.servers.processes import free_port, wait_for


@pytest.fixture
def proxy(lab, tmp_path):
    port = free_port()
    url = f"https://localhost:{port}"
    with (
        serving(lab.engine, lab.sites, proxy=proxy_settings(tmp_path, url)) as server,
        sign_on_proxy(tmp_path, port, server.port) as trust,
        httpx.Client(base_url=url, verify=trust, timeout=120, trust_env=False) as client,
    ):
        yield SimpleNamespace(client=client, server=server, url=url)


@sqlite_only
def test_people_sign_on_through_nginx_over_tls(lab, proxy, tmp_path):
    grant(lab, "nora", north="operator")
    grant(lab, "head", everywhere="approver")
    lab.shoot("N10001")
    lab.shoot("S10001", site="south")
    client, nora, head = proxy.client, ("nora", PASSWORD), ("head", PASSWORD)
    as_head = {"x-remote-user": "head", "x-proxy-secret": SECRET}

    for address in ("/", "/metrics", "/static/page.css"):
        assert client.get(address, headers=as_head).status_code == 401
    assert client.get("/", auth=("nora", "wrong")).status_code == 401

    page = client.get("/search?q=N10001", auth=nora)
    assert 'href="/isolates/1"' in page.text
    assert "max-age" in page.headers["strict-transport-security"]
    assert client.get("/isolates/2", auth=head).status_code == 200
    assert client.get("/isolates/2", auth=nora, headers=as_head).status_code == 404
    assert client.get("/metrics", auth=nora, headers={"host": "127.0.0.1"}).status_code == 403
    assert client.get("/metrics", auth=nora).status_code == 403
    assert client.get("/metrics", auth=head).status_code == 200

    retract = {"url": "/api/isolates/1/retract", "json": {"reason": "mixed up"}, "auth": nora}
    assert client.post(**retract, headers={"origin": "https://other.test"}).status_code == 403
    assert client.post(**retract, headers={"origin": proxy.url}).status_code == 204
    assert lab.rows("audit")[-1].actor == "nora"

    with client_of(proxy.server, host="localhost", **{"x-remote-user": "head"}) as direct:
        assert direct.get("/isolates/2").status_code == 403
    wait_for(lambda: "nora POST 204" in (tmp_path / "maldiwatch.log").read_text())
    assert not any("N10001" in log.read_text() for log in tmp_path.glob("*.log"))
