"""From real spectra to a real LIS, by the steps and the settings that docs/lis.md gives."""

import shutil

from maldiwatch.laboratory.hl7.segments import parse
from maldiwatch_cli.demo.lis import Lis
from support.servers.processes import maldiwatch, wait_for


def said(message):
    """The accession, whether it is for production, and the first observation."""
    header, _, request, *rest = parse(message)
    return request.get(2), header.get(11), next(s for s in rest if s.name == "OBX").get(5, 2)


def test_a_model_trained_on_real_spectra_reports_once_it_is_promoted(
    unpacked, data, tmp_path, start
):
    spectra, model = unpacked("maldiquant-species"), tmp_path / "species.onnx"
    header, *rows = (data / "labelled/maldiquant-species/labels.csv").read_text().splitlines()
    unseen = {row.split(",")[1]: row.split(",")[3] for row in rows}
    known = [row for row in rows if unseen[row.split(",")[1]] != row.split(",")[3]]
    (labels := tmp_path / "labels.csv").write_text("\n".join([header, *known]))
    options = ["--target", "species", "--preset", "species", "--group", "sample", "--out", model]
    maldiwatch("train", spectra, "--labels", labels, *options)
    (folder := tmp_path / "data").mkdir()
    home = ("--home", tmp_path)

    def shoot(species, sample_id):
        spot = f"0_{unseen[species]}"
        shutil.copytree(spectra / species / spot, folder / "run" / sample_id / spot)

    def held():
        return maldiwatch("reports", "held", "--json", *home).rows

    with Lis() as lis:
        site = f"[sites.local]\nsettle_seconds = 2\nlis.address = '127.0.0.1:{lis.address.port}'"
        (tmp_path / "maldiwatch.toml").write_text(site)
        maldiwatch("models", "add", model, *home)
        maldiwatch("models", "promote", "species", "--reason", "validated on the bench", *home)
        watch = start("watch", folder, "--json", *home)
        wait_for(lambda: "watching" in watch.log.read_text())
        shoot("species1", "A260001-1")
        shoot("species3", "unnamed")
        # They were shot in 2014.
        wait_for(
            lambda: len(watch.rows()) == 6 and "acquired too long ago" in watch.log.read_text()
        )
        waiting = held()
        assert (
            sorted(row["reason_code"] for row in waiting) == ["too_old"] + ["unknown_sample_id"] * 3
        )
        assert lis.messages == []
        for row in waiting:
            if row["kind"] == "spot":
                maldiwatch("reports", "assign", row["id"], "A260002", *home)
        maldiwatch("reports", "release", 1, 2, "--reason", "an archive's spectra", *home)
        wait_for(lambda: len(lis.messages) == 2)
    expected = [("A260001", "P", "species1"), ("A260002", "P", "species3")]
    assert (sorted(map(said, lis.messages)), held()) == (expected, [])
    (trace,) = maldiwatch("results", "trace", "A260002", "--recompute", "--json", *home).rows
    assert [check["same"] for check in trace["recomputed"]] == [True] * 3
    listed = maldiwatch("results", "list", "--json", *home).rows
    fixed = ("id", "path", "sample_id", "instrument", "outcome", "predictions")
    assert sorted([row[name] for name in fixed] for row in listed) == sorted(
        [row[name] for name in fixed] for row in watch.rows()
    )


def test_on_its_first_day_watch_looks_for_the_published_markers(unpacked, tmp_path, start):
    spot = next(unpacked("klebsiella-plate").glob("*/*/0_A4"))
    shutil.copytree(spot, tmp_path / "data/run/A260001" / spot.name)
    watch = start("watch", tmp_path / "data", "--backfill", "--json", "--home", tmp_path)
    (row,) = wait_for(watch.rows)
    answers = {each["model"]: each["reason_code"] for each in row["predictions"]}
    assert answers == {"kpc-pkpqil": "marker_absent", "psm-mec": "novel"}
    listed = maldiwatch("models", "list", "--json", "--home", tmp_path).rows
    assert [model["state"] for model in listed] == ["shadow", "shadow"]
