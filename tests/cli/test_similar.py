import json
import lzma
import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from maldiwatch.errors import Refusal
from maldiwatch_cli import simulator
from maldiwatch_cli.commands.similar import app, read_index
from support.servers.processes import maldiwatch


def similar(index, among, status=0):
    done = CliRunner().invoke(
        app, [str(index), "--among", str(among), "--json"], catch_exceptions=False
    )
    assert done.exit_code == status
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def ward(tmp_path_factory):
    """Two spots each of three cases on two instruments, 20 other strains, and other species."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("ward")
    benches = [
        simulator.Bench(simulator.Instrument(name, shift_ppm=ppm), folder / name, rng)
        for name, ppm in (("north", 0), ("south", 1200))
    ]
    klebsiella = simulator.SPECIES[1]
    cultures = [
        *(simulator.culture(f"case-{n}", klebsiella, np.random.default_rng(1)) for n in range(3)),
        *(simulator.culture(f"other-{n}", klebsiella, rng) for n in range(20)),
        *(simulator.culture(f"alien-{n}", simulator.SPECIES[n], rng) for n in (0, 2, 3)),
    ]
    for number, culture in enumerate(cultures):
        for _ in range(2):
            benches[number % 2].shoot(culture)
    return folder


@pytest.fixture
def table(tmp_path):
    """Twelve strains in two rows each, with labels beside the peaks."""
    rng = np.random.default_rng(0)
    strains = (rng.random((12, 60)) < np.repeat([1, 0.3], 30)) * rng.lognormal(0, 1, 60)
    peaks = strains.repeat(2, axis=0) * rng.lognormal(0, 0.1, (24, 60))
    frame = pd.DataFrame(peaks, columns=[f"f{number}" for number in range(60)])
    return frame.assign(isolate=[f"K{row // 2}" for row in range(24)], outbreak=1, ward="ICU")


def test_the_cases_come_first_and_other_species_last(ward):
    rows = similar(ward / "north/plate-001/case-0", ward)
    kinds = [row["sample_id"].partition("-")[0] for row in rows]
    assert kinds[:46] == ["case"] * 6 + ["other"] * 40
    assert [row["same_species"] for row in rows] == [True] * 46 + [False] * 8
    assert [row["indistinguishable"] for row in rows] == [True] * 6 + [False] * 48
    assert [row["sample_id"] for row in rows if row["index"]] == ["case-0"] * 2
    assert {(row["isolates_with_pattern"], row["isolates_compared"]) for row in rows} == {(2, 22)}


def test_people_are_told_how_common_the_pattern_is(ward):
    done = maldiwatch("similar", ward / "south/plate-001/case-1", "--among", ward / "north")
    assert "2 of the 12 other isolates" in done.stderr
    assert done.stdout.splitlines()[1].endswith("indistinguishable")
    assert done.stdout.splitlines()[-1].endswith("another species")


def test_a_bad_file_costs_no_other_and_cannot_be_the_index(ward, tmp_path):
    data = shutil.copytree(ward / "south", tmp_path / "data")
    (data / "labels.csv").write_text("isolate,outbreak\ncase-1,1\n")
    assert similar(ward / "north/plate-001/case-0", data)[-1]["similarity"] is None
    broken = next(data.glob("*/other-0/**/fid"))
    broken.write_bytes(broken.read_bytes()[:1000])
    rows = similar(ward / "north/plate-001/case-0", data, status=1)
    assert rows[0]["sample_id"] == "case-1"
    assert (rows[-1]["path"], rows[-1]["similarity"]) == (str(broken), None)
    with pytest.raises(Refusal, match="cannot be the index: the fid is truncated"):
        similar(broken, data)


def test_nothing_of_the_species_is_no_error(ward):
    rows = similar(ward / "south/plate-001/alien-0", ward / "north/plate-001/case-0")
    assert [(row["same_species"], row["indistinguishable"]) for row in rows] == [(False, False)] * 2


def test_columns_are_matched_by_name_and_a_bad_row_costs_no_other(table, tmp_path):
    table.iloc[[4], ::-1].to_csv(tmp_path / "index.csv", index=False)
    table.loc[9, "f3"] = np.nan
    table.drop(4).to_excel(tmp_path / "data.xlsx", index=False)
    rows = similar(tmp_path / "index.csv", tmp_path / "data.xlsx", status=1)
    assert [(row["scan"], row["sample_id"]) for row in rows if row["indistinguishable"]] == [
        (4, "K2")
    ]
    assert (len(rows), rows[-1]["scan"], rows[-1]["similarity"]) == (23, 8, None)


@pytest.mark.parametrize("decimal", ".,")
def test_a_table_that_is_read_in_parts_ranks_as_a_whole_one(table, tmp_path, monkeypatch, decimal):
    # Only the other rows show that the comma in this one's 1,125 is a decimal mark.
    table.iloc[-1, :60] = np.resize([1.125, 2.375], 60)
    files = tmp_path / "index.csv", tmp_path / "data.csv"
    for part, file in zip((table[:1], table), files, strict=True):
        part.to_csv(file, index=False, sep=";", decimal=decimal)
    whole = similar(*files)
    monkeypatch.setattr("maldiwatch_cli.peak_files.PART_ROWS", 23)
    assert similar(*files) == whole
    assert len(whole) == 24


@pytest.mark.parametrize("heading", ["f{}", "{}.5"])
@pytest.mark.parametrize("form", ["shuffled", "its peaks alone", "no header", "fewer digits"])
def test_a_row_is_the_same_index_however_it_is_saved(table, tmp_path, heading, form):
    names = [heading.format(3000 + 50 * number) for number in range(60)]
    table = table.rename(columns=dict(zip(table.columns, names, strict=False)))
    table[names] /= 100
    table.to_csv(tmp_path / "data.csv", index=False)
    row = table.loc[[4], names]
    row.to_csv(tmp_path / "plain.csv", index=False)
    saved = {
        "shuffled": row.sample(frac=1, axis=1, random_state=0),
        "its peaks alone": row.loc[:, row.loc[4] > 0],
        "fewer digits": row.round(6),
    }
    saved.get(form, row).to_csv(tmp_path / "index.csv", index=False, header=form != "no header")
    plain, rows = (similar(tmp_path / n, tmp_path / "data.csv") for n in ("plain.csv", "index.csv"))
    assert [row["scan"] for row in rows if row["index"]] == [4]
    assert [row["scan"] for row in rows[:4]] == [row["scan"] for row in plain[:4]]
    assert rows[1]["similarity"] == pytest.approx(plain[1]["similarity"], abs=0.01)


def test_columns_that_the_index_leaves_out_are_not_taken_for_absent_peaks(table, tmp_path):
    table.to_csv(tmp_path / "data.csv", index=False)
    table.iloc[[4], 15:60].to_csv(tmp_path / "index.csv", index=False)
    rows = similar(tmp_path / "index.csv", tmp_path / "data.csv")
    assert (rows[0]["scan"], rows[0]["similarity"]) == (4, pytest.approx(1))
    assert all(row["same_species"] for row in rows)


def test_an_index_of_two_species_is_said_to_be_so(ward, tmp_path, capsys):
    for name in ("case-1", "alien-0"):
        shutil.copytree(ward / "south/plate-001" / name, tmp_path / name)
    read_index(tmp_path)
    assert "more than one species" in capsys.readouterr().err


def test_a_spectrum_is_not_compared_with_columns_that_have_no_mass(ward, table, tmp_path):
    table.to_csv(tmp_path / "data.csv")
    rows = similar(ward / "north/plate-001/case-0", tmp_path / "data.csv", status=1)
    assert [row["similarity"] for row in rows] == [None] * 24


def test_a_spectrum_is_found_in_a_table_of_bins(ward, tmp_path):
    maldiwatch("features", ward / "south", "--preset", "driams", "--out", tmp_path / "bins.csv")
    rows = similar(ward / "north/plate-001/case-0", tmp_path / "bins.csv")
    assert [(row["sample_id"], row["same_species"]) for row in rows[:2]] == [("case-1", True)] * 2


def test_one_real_case_finds_its_outbreak(data, tmp_path):
    folder = data / "labelled/christner2014-stec"
    lines = lzma.decompress((folder / "matrix.tsv.xz").read_bytes()).splitlines(keepends=True)
    (tmp_path / "case.tsv").write_bytes(b"".join(lines[:2]))
    rows = similar(tmp_path / "case.tsv", folder / "matrix.tsv.xz")[1:]
    outbreak = pd.read_csv(folder / "labels.csv").outbreak[[row["scan"] for row in rows]]
    assert roc_auc_score(outbreak, [row["similarity"] for row in rows]) >= 0.995
    assert not any(row["indistinguishable"] for row in rows)


def test_close_real_species_are_ranked_apart_and_not_called_alike(unpacked):
    folder = unpacked("maldiquant-species")
    rows = similar(folder / "species1/0_F10", folder)
    assert {row["sample_id"] for row in rows[:24]} == {"species1"}
    assert 12 <= sum(row["indistinguishable"] for row in rows) <= 24
