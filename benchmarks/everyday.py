"""The commands and pages that no other benchmark times, at a usual size and at ten times it.

    python -m benchmarks.everyday [PART...]

A command's figures include its start. A page's memory is what the request adds to the hub's.
Spectra and tables are real ones, repeated or varied. Stored results are made up, in SQLite.
"""

import lzma
import subprocess
import sys
import tracemalloc
from datetime import timedelta
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import onnx
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sqlalchemy import insert

from benchmarks import collection, validation
from benchmarks.commands import measured
from benchmarks.features import archive
from benchmarks.harness import DATA, hardware, print_table, scratch, unpacked
from benchmarks.page import hub_cpu
from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.files.folders import find
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import score
from maldiwatch.results.messages import encode_results
from maldiwatch.senders import Sender
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.spectra import process, read_all
from maldiwatch.store.columns import now
from maldiwatch.store.database import open_database, sqlite_url
from maldiwatch.store.models import registry
from maldiwatch.store.spectra.clusters import clusters, members
from maldiwatch_hub.intake.recording import Intake
from maldiwatch_trainer.export.model_file import to_bytes
from maldiwatch_trainer.training import train
from support.installation.laboratory import COLI
from support.installation.panel import ERRS
from support.installation.web import client_of, serving
from support.samples import models


def command(*arguments):
    return measured(*arguments, stderr=subprocess.DEVNULL)[1:]


def page(client, address):
    """An unchanged page is not drawn again, so each request has an address of its own."""

    def get(number):
        client.get(f"{address}{'&' if '?' in address else '?'}try={number}").raise_for_status()

    get(0)
    seconds = hub_cpu(lambda: get(1))
    tracemalloc.start()
    get(2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


def new_home():
    return (home := scratch()), open_database(sqlite_url(home / "maldiwatch.db"))


def similar(scale):
    folder = archive(count := 500 * scale)
    cost = command("similar", folder / "0" / "0", "--among", folder)
    yield "`similar`, among files", f"{count:,} spectra", cost

    with lzma.open(DATA / "labelled" / "christner2014-stec" / "matrix.tsv.xz", "rt") as file:
        header, real = next(file).strip(), np.loadtxt(file)
    rng, folder, count = np.random.default_rng(0), scratch(), 2000 * scale
    for name, length in (("index.tsv", 1), ("table.tsv", count)):
        with (folder / name).open("w") as file:
            print(header, file=file)
            for row in islice(cycle(real), length):
                varied = (row * rng.lognormal(0, 0.2, len(row))).tolist()
                print("\t".join([f"{x:.6g}" if x else "0" for x in varied]), file=file)
    cost = command("similar", folder / "index.tsv", "--among", folder / "table.tsv")
    yield f"`similar`, in a table of {real.shape[1]} peaks", f"{count:,} rows", cost


def replay(scale):
    folder, count = scratch(), 1000 * scale
    dataset = models.table_dataset(folder / "old.csv", models.isolate_rows(800, signal=3))
    (folder / "m.onnx").write_bytes(train(dataset, models.quick_recipe(), name="m").model)
    new = models.write_rows(folder / "new.csv", models.isolate_rows(count, signal=3, seed=1))
    cost = command("evaluate", new, "--model", folder / "m.onnx", "--replay")
    yield "`evaluate --replay`, on a table", f"{count:,} isolates", cost


def foreign_models(scale):
    folder, rng, count = scratch(), np.random.default_rng(0), 100 * scale
    features = rng.random((500, 6000), np.float32) / 3000
    forest = RandomForestClassifier(random_state=0).fit(features, rng.choice(["R", "S"], 500))
    onnx.save(to_onnx(forest, features[:1]), folder / "theirs.onnx")
    wrapped, purpose = folder / "forest.onnx", ("--target", "ceftriaxone", "--organism", COLI)
    options = "--recipe", "driams", "--spectra", archive(count), "--out", wrapped, *purpose
    cost = command("models", "wrap", folder / "theirs.onnx", *options)
    yield "`models wrap`, a forest", f"{count:,} spectra", cost

    files = list(renamed(wrapped, 10 * scale))
    cost = command("models", "add", *files, "--home", scratch())
    yield "`models add`", f"{len(files)} models", cost

    home = archived(count := 200 * scale)
    command("models", "add", wrapped, "--home", home)
    cost = command("results", "rescore", "--model", "forest", "--home", home)
    yield "`results rescore`, one model", f"{count:,} spectra", cost


def renamed(file, count):
    manifest, graph = Model.load(file).manifest, onnx.load(file)
    for name in (f"m{number}" for number in range(count)):
        card = manifest.card.model_copy(update={"name": name})
        (copy := file.with_stem(name)).write_bytes(
            to_bytes(graph, manifest.model_copy(update={"card": card}))
        )
        yield copy


def archived(count):
    (home, engine), sender = new_home(), Sender("north", "bench")
    shots = [shot for _, shot in models.simulate(Path("/run"), count // 2)]
    intake, scored = Intake(engine, {}), (score(shot, [], sender) for shot in shots)
    intake.archive([Message(Kind.LIVE, sender, pack(shot)) for shot in shots])
    intake.record([Message(Kind.RESULTS, sender, encode_results(each)) for each in scored])
    return home


def panel(scale):
    (home, engine), days = new_home(), 3 * scale
    validation.build(engine, days)
    with engine.connect() as connection:
        latest = {(m.organism, m.target): m.hash for m in registry.list_models(connection)}
    # One model errs on purpose, and no reason could promote it.
    chosen = [key for purpose, key in latest.items() if purpose != ERRS][: 9 * scale]
    at = "--site", "north", "--home", home
    isolates = f"{days * validation.A_DAY:,} isolates"
    size = f"{len(chosen)} models, {isolates}"
    yield "`models compare`", size, command("models", "compare", *chosen, *at)
    with serving(engine, {}) as server, client_of(server) as client:
        address = "/panel/promote?" + "&".join(f"model={key[:12]}" for key in chosen)
        yield "Promotion page", size, page(client, address)
        yield "Inspection page", isolates, page(client, "/documents")
    yield "`models promote`", size, command("models", "promote", *chosen, "--reason", "trial", *at)
    dates = "--from", now().date() - timedelta(days), "--to", now().date()
    yield "`packet`, 100 models", isolates, command("packet", *dates, "--out", home / "p.html", *at)
    month = "--month", f"{now() - timedelta(days // 2):%Y-%m}"
    cost = command("summary", *month, "--out", home / "s.html", *at)
    yield "`summary`, of the month that has most of them", isolates, cost
    cost = command("results", "export", "--out", home / "results.csv", *at)
    yield "`results export`, 100 models", isolates, cost


def with_cluster(count):
    """One isolate in about a hundred is a variation of the same spectrum. They are a cluster."""
    (home, engine), spectra = new_home(), read_all(find([unpacked("klebsiella-plate")]))
    real = [PeakList.of(process(each)) for each in spectra if not each.flat]
    collection.store(engine, real, count)
    collection.prepare(engine)
    ids = list(range(1, count + 1, len(real)))
    square = np.eye(20).tolist()
    portrait = {"isolates": ids[-20:], "similarities": square, "indistinguishable": ids}
    row = {"site": "north", "species": "Klebsiella pneumoniae", "state": "new", "earlier": 0}
    row |= {"among": count, "patients": len(ids)}
    row |= dict.fromkeys(("found_at", "first_at", "last_at"), now())
    with engine.begin() as connection:
        row["portrait"] = portrait | {"threshold": 0.8, "peaks": []}
        connection.execute(insert(clusters), row)
        rows = [{"isolate_id": key, "cluster_id": 1, "checksum": 0} for key in ids]
        connection.execute(insert(members), rows)
    return home, engine, len(ids)


def outbreaks(scale):
    home, engine, cases = with_cluster(count := 2000 * scale)
    size = f"{cases} of {count:,} isolates"
    for name, *more in (
        ("clusters list",),
        ("clusters export", 1),
        ("clusters watch", 1, "--name", "the ward's"),
        ("clones watch", "A2", "--name", "another"),
        ("clones list",),
        ("clones show", 1),
        ("clones add", 1, "A3"),
    ):
        yield f"`{name}`", size, command(*name.split(), *more, "--home", home)
    with serving(engine, {}) as server, client_of(server) as client:
        for name, address in {
            "Clusters page": "/clusters",
            "A cluster's page": "/clusters/1",
            "Its line list": "/api/clusters/1/line-list.csv",
            "Clones page": "/clones",
            "A clone's page": "/clones/1",
        }.items():
            yield name, size, page(client, address)


def main():
    parts = {part.__name__: part for part in (similar, replay, foreign_models, panel, outbreaks)}
    rows = [
        [name, size, *cost, larger, *its_cost]
        for part in sys.argv[1:] or parts
        for (name, size, cost), (_, larger, its_cost) in zip(
            list(parts[part](1)), parts[part](10), strict=True
        )
    ]
    columns = ["", *("size", "CPU s", "peak MB") * 2]
    print_table(f"At a usual size, and ten times it ({hardware()})", columns, rows)


if __name__ == "__main__":
    main()
