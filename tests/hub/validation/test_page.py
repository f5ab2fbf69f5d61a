import hashlib

from playwright.sync_api import expect

from support.installation.laboratory import COLI, sqlite_only

YEARS = {"first": "2020-01-01", "last": "2199-01-01"}


def test_a_viewer_makes_the_documents_of_her_own_site_and_that_is_audited(lab, sign_on):
    lab.add_usual_models()
    for site, sample_id in (("north", "N260001"), ("south", "S260001")):
        lab.shoot(sample_id, site=site)
        lab.identify(sample_id, COLI, site=site, ceftriaxone="S")
    lab.report()
    vera = sign_on("vera", north="viewer")
    for kind, days in (("packet", YEARS), ("summary", {"month": "2026-01"})):
        assert (
            vera.post(f"/api/documents/{kind}", json={"site": "south", **days}).status_code == 404
        )
    packet = vera.post("/api/documents/packet", json={"site": "north", **YEARS})
    assert ("N260001" in packet.text, "S260001" in packet.text) == (True, False)
    (entry,) = (entry for entry in lab.rows("audit") if entry.actor == "vera")
    assert (entry.action, entry.site) == ("validation packet", "north")
    assert entry.details["sha256"] == hashlib.sha256(packet.content).hexdigest()


@sqlite_only
def test_the_page_hands_over_a_file_that_needs_nothing_else(lab, server, tab, tmp_path):
    model = lab.add("<script>alert(1)</script>", "resistance")
    tab.goto(f"{server.url}models/{model}")
    tab.get_by_role("link", name="Validation packet").click()
    expect(tab.get_by_label("Model").first).to_have_value(model)
    tab.get_by_label("First day").fill("2199-01-01")
    tab.get_by_role("button", name="Make the packet").click()
    expect(tab.get_by_text("is after the last")).to_be_visible()
    tab.faults.clear()
    tab.get_by_label("First day").fill("2020-01-01")
    tab.get_by_label("breakpoints").fill("<img src=http://outside.test>")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Make the packet").click()
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    tab.goto(file.as_uri())
    for text in ("<script>alert(1)</script> 1", "<img src=http://outside.test>", "Too few to say"):
        expect(tab.get_by_text(text).first).to_be_visible()
