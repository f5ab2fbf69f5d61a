import csv
import io
import json
import threading
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.store.admin.retention import prune_results
from maldiwatch_cli.commands.clusters import app
from maldiwatch_hub.actions import clusters, isolates, sample_ids
from maldiwatch_hub.clusters import job
from maldiwatch_hub.clusters.job import Clustering
from maldiwatch_hub.monitoring.gauges import from_database
from maldiwatch_hub.web import news
from support.installation.laboratory import sqlite_only

STRAIN = 7


class Site:
    """It has had 44 unrelated isolates, and then one strain on each of five days."""

    def __init__(self, ward, days_ago=0, **shot):
        self.ward, self.lab, self._days_ago = ward, ward.lab, days_ago
        self._shot = {"backfill": True, **shot}
        self.job = Clustering(self.lab.engine, self.lab.sites)
        for n in range(44):
            self.shoot(f"B26{n:04}", 1000 + n, 40 - n // 2)
        self.cases = [self.shoot(f"C26{n:04}", STRAIN, 9 - n) for n in range(5)]

    def shoot(self, sample_id, strain, days):
        age = timedelta(days + self._days_ago)
        return self.ward.shoot(sample_id, strain, age=age, run=f"=day {days}", **self._shot)

    def look(self):
        """Each cluster's state, patients and isolates."""
        assert self.ward.settle() == []
        self.job.look()
        members = self.lab.rows("cluster_members")
        return [
            (it.state, it.patients, [m.isolate_id for m in members if m.cluster_id == it.id])
            for it in self.lab.rows("clusters")
        ]

    def alerts(self):
        (gauge,) = [
            m for m in from_database(self.lab.engine) if m.name == "maldiwatch_new_clusters"
        ]
        return sum(sample.value for sample in gauge.samples)


@pytest.fixture
def site(ward):
    return Site(ward)


def test_a_cluster_keeps_its_number_through_growth_restarts_and_acts(site):
    lab = site.lab
    assert site.look() == [("new", 5, site.cases)]
    assert site.alerts() == 1
    seen = clusters.cluster_token(lab.rows("clusters")[0])
    site.job = Clustering(lab.engine, lab.sites)
    site.shoot("D260001", 2000, 4)
    site.cases.append(site.shoot("C260005", STRAIN, 4))
    assert site.look() == [("new", 6, site.cases)]
    with pytest.raises(Refusal, match="has changed"):
        lab.act(clusters.dismiss, 1, seen=seen)
    lab.act(clusters.dismiss, 1)
    with pytest.raises(UsageError, match="already dismissed"):
        lab.act(clusters.dismiss, 1)
    site.cases += [site.shoot(f"E26{n:04}", STRAIN, 3) for n in range(5)]
    assert (site.look(), site.alerts()) == ([("dismissed", 11, site.cases)], 0)
    site.cases.append(site.shoot("F260001", STRAIN, 2))
    assert (site.look(), site.alerts()) == ([("new", 12, site.cases)], 1)
    prune_results(lab.engine, datetime.now(UTC) + timedelta(1))
    assert site.look() == []


@sqlite_only
def test_corrections_move_members_and_can_dissolve_a_cluster(site):
    lab, (first, second, *rest) = site.lab, site.cases
    site.look()
    lab.act(isolates.retract, first)
    spot = next(row for row in lab.rows("results") if row.isolate_id == second)
    lab.act(sample_ids.assign, spot.id, "G260001", confirmed=True)
    renamed = lab.rows("isolates")[-1].id
    assert site.look() == [("new", 4, [*rest, renamed])]
    for accession in ("C260002", "C260003"):
        site.ward.order(accession, "P1")
    assert (site.look(), site.alerts()) == ([("dissolved", 3, [*rest, renamed])], 0)
    for isolate in rest:
        lab.act(isolates.retract, isolate)
    assert site.look() == [("dissolved", 1, [renamed])]


def test_members_that_are_shot_again_side_by_side_stay_and_keep_their_dates(site):
    site.look()
    (before,) = site.lab.rows("clusters")
    for n in range(5):
        site.ward.shoot(f"C26{n:04}", STRAIN, run="side by side")
    assert site.look() == site.look() == [("new", 5, site.cases)]
    (after,) = site.lab.rows("clusters")
    assert (after.first_at, after.last_at) == (before.first_at, before.last_at)


@sqlite_only
def test_its_growth_is_news_for_an_open_page(site, monkeypatch):
    monkeypatch.setattr(news, "LOOK_SECONDS", 0)
    site.look()
    site.shoot("C260005", STRAIN, 4)
    site.ward.settle()

    source = news.News()

    def changes():
        with site.lab.engine.connect() as connection:
            return source.version(connection, ["north"])[1]

    before = changes()
    site.job.look()
    assert before < changes() == changes()


@sqlite_only
def test_an_old_outbreak_raises_nothing(ward):
    assert Site(ward, days_ago=60).look() == []


@sqlite_only
def test_a_look_waits_for_its_share_of_the_cpu(site, monkeypatch):
    site.look()
    monkeypatch.setattr(job, "RESERVE_SECONDS", 0)
    site.shoot("C260005", STRAIN, 4)
    site.ward.settle()
    for reserve, patients in ((0, 5), (1, 6)):
        monkeypatch.setattr(job, "RESERVE_SECONDS", reserve)
        site.job.look(threading.Event())
        assert site.lab.rows("clusters")[0].patients == patients


@sqlite_only
def test_the_page_and_the_line_list_show_it_and_it_can_be_watched(site, client):
    site.shoot("C260005", STRAIN, 4)
    for accession in ("C260004", "C260005"):
        site.ward.order(accession, "@Zoë")
    site.look()
    shown = client.get("/api/clusters/1").json()
    assert (shown["isolates"], shown["patients"], shown["unnamed"]) == (6, 5, 4)
    assert (shown["earlier"], shown["among"]) == (0, 44)
    assert [bar["patients"] for bar in shown["timeline"]][-6:] == [0, 1, 1, 1, 1, 1]
    assert [row["member"] for row in shown["heat_map"]] == [True] * 6 + [False] * 5
    assert shown["peaks"]
    assert "Indistinguishable by MALDI-TOF" in client.get("/clusters/1").text
    assert "/clusters/1" in client.get("/today").text
    assert "/clusters/1" in client.get(f"/isolates/{site.cases[0]}").text
    assert "/clusters/1" not in client.get("/isolates/1").text
    text = client.get("/api/clusters/1/line-list.csv").content.decode("utf-8-sig")
    *_, last = csv.DictReader(io.StringIO(text))
    assert (last["patient_id"], last["plate"], last["repeat"]) == ("'@Zoë", "'=day 4", "True")
    assert last["species"] == ""
    client.post("/api/clusters/1/watch", json={"name": "Ward 5"}).raise_for_status()
    shown = client.get("/api/clusters/1").json()
    assert (shown["state"], shown["clone_id"]) == ("acknowledged", 1)


@sqlite_only
def test_the_command_works_where_each_isolate_has_one_spot(ward, tmp_path):
    (site := Site(ward, spots=1)).look()
    config, out = tmp_path / "settings.toml", tmp_path / "line list.csv"
    config.write_text(f'database = "{site.lab.engine.url}"\n')

    def run(*words):
        done = CliRunner().invoke(app, [*words, "--config", str(config)], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.output if "watch" in words else done.stdout

    listed = json.loads(run("list", "--json", "--state", "new"))
    run("acknowledge", "1", "--seen", listed["seen"])
    assert run("list", "--json", "--state", "new") == ""
    run("export", "1", "--out", str(out))
    assert len(out.read_text().splitlines()) == len(run("export", "1").splitlines()) == 6
    assert "nothing can match clone 1" in run("watch", "1", "--name", "x", "--species", "E. coli")
    assert len(site.lab.rows("labels")) == 5
