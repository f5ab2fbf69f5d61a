"""Tables shaped like those in public reports, and the columns that could be mistaken."""

import sys

import pytest

from maldiwatch.errors import Refusal
from maldiwatch.laboratory.files import read_file, read_parts
from maldiwatch.laboratory.sites import Site
from maldiwatch.laboratory.summary import Summary
from tests.hub.labels.test_sheets import results

SITE = Site("north")
SENSITITRE = ["A1001 vancomycin S", "A1001 ciprofloxacin R"]
WHONET = [
    *("2601050011 ceftriaxone R", "2601050011 meropenem S"),
    *("2601050012 ceftriaxone S", "2601050012 meropenem S"),
]
REPORTED = {
    "specimen-type-taken-as-sample-id/export.txt": [
        *WHONET,
        *("2601060007 ceftriaxone R", "2601060007 meropenem R"),
    ],
    "whonet-identification-column/whonet.csv": [
        *("A1001 amoxicillin-clavulanate R", "A1001 ciprofloxacin S"),
        *("A1002 amoxicillin-clavulanate S", "A1002 ciprofloxacin I"),
    ],
    "bracketed-drug-headings/wide.csv": [
        *("A1001 amoxicillin (urine) S", "A1001 amoxicillin R"),
        *("A1001 gentamicin R", "A1001 gentamicin (high level) S"),
    ],
    "drug-code-beside-local-name/wide.csv": [
        *("2601050011 meropenem S", "2601050011 ceftriaxone R"),
        *("2601050012 meropenem R", "2601050012 ceftriaxone R"),
    ],
    "tables-not-in-utf8/sensititre-utf8.txt": SENSITITRE,
    "tables-not-in-utf8/sensititre-utf16.txt": SENSITITRE,
    "tables-not-in-utf8/whonet-gbk.txt": WHONET,
}


def said(reading):
    return [f"{sample} {drug} {value}" for sample, _, drug, value in results(reading)]


def rows_of(header, row):
    """A row may use its number, a day and one of two codes."""
    return "\n".join([header, *(row.format(n, 10 + n, n % 2 + 1) for n in range(1, 13))])


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "t.csv").write_text(text, encoding)
        return read_file(tmp_path / "t.csv", SITE)

    return read


@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_table_gives_its_results(data, name):
    assert said(read_file(data / "reported" / name, SITE)) == REPORTED[name]


def test_a_use_in_brackets_and_the_amr_packages_organisms(data):
    phoenix = read_file(data / "reported/bracketed-drug-headings/phoenix.csv", SITE)
    assert "26001001 cefuroxime (urine) S" in said(phoenix)
    coded = read_file(data / "reported/amr-package-organism-codes/isolates.csv", SITE)
    assert [f.organism for f in coded.findings] == ["Escherichia coli", "Staphylococcus aureus"]


def test_single_quotes_are_no_part_of_a_cell(data):
    reading = read_file(data / "reported/microscan-single-quotes/export.txt", SITE)
    assert [(f.sample_id, f.number) for f in reading.findings] == [
        ("26001001", "1"),
        ("26001002", "1"),
    ]
    assert [value for *_, value in results(reading)] == list("RSRSIS")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "latin-1"])
def test_the_encoding_makes_no_difference(read, encoding):
    text = "N° échantillon;Germe;Ampicilline\n0071;Escherichia coli;Résistant\n"
    assert said(read(text, encoding)) == ["0071 ampicillin R"]


def test_full_width_digits_number_an_isolate(read):
    reading = read("Accession,Isolate,AMP\n260011,\uff11,R\n260011,\uff10\uff12,S\n")
    assert [finding.number for finding in reading.findings] == ["1", "2"]


@pytest.mark.parametrize(
    "text",
    [
        "ID,Spec Num,AMP\n1,260011,R\n2,260012,S\n",
        "Sample code,Our Lab No,Patient ID,AMP\n11,260011,P1,R\n11,260012,P2,S\n",
        "Identification,Accession,AMP\neco,260011,R\nkpn,260012,S\n",
        "Accession,Patient,AMP\n260011,in,R\n260012,in,S\n",
    ],
)
def test_the_cells_decide_between_headings(read, text):
    reading = read(text)
    assert said(reading) == ["260011 ampicillin R", "260012 ampicillin S"]
    assert "in" not in {finding.patient_id for finding in reading.findings}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Spec Code,AMP\n11,R\n12,S\n", "as short as codes"),
        ("Specimen,Patient ID,AMP\n11,P1,R\n11,P2,S\n12,P3,S\n", "several patients"),
        ("Specimen,AMP\n" + "1001,R\n1002,S\n" * 9, "repeat too often"),
        (rows_of("Sample code,Request,AMP", "{2}19297000,2600{0},R"), "'Request' has many"),
        (rows_of("Sample,Date,Order,AMP", "URC{2},2026-01-{1},2600{0},R"), "'Order' has many"),
        (rows_of("ID,Episode,AMP", "{0},2600{0},R"), "it counts the rows"),
        (rows_of("ID,Barcode,AMP", "P10{0},2600{0},R"), "'ID' or 'Barcode'"),
        ("Order No,Spec No,AMP\n770011,260011,R\n", "'Order No' or 'Spec No'"),
    ],
)
def test_a_doubtful_sample_column_is_refused(read, text, cause):
    with pytest.raises(Refusal, match=f"{cause}.*give --sample-column"):
        read(text)


@pytest.mark.parametrize("second", ["Organism", "Organism 2"])
def test_a_second_organisms_results_do_not_go_to_the_first(read, second):
    first = second.replace("2", "1")
    text = f"Accession,{first},CRO,{second},CIP\n260011,Escherichia coli,S,{{}},R\n"
    with pytest.raises(Refusal, match="two organisms in one row"):
        read(text.format("Klebsiella pneumoniae"))
    assert len(said(read(text.format("")))) == 2


def test_a_space_that_does_not_break_is_a_space(read):
    reading = read("Accession,Drug,SIR\n26\xa0001,AMP,R\n26 001,CIP,S\n")
    assert [(f.sample_id, len(f.labels)) for f in reading.findings] == [("26 001", 2)]


def test_a_laboratorys_code_is_no_sample_id(read):
    reading = read(rows_of("Lab ID,Isolate ID,AMP", "LAB0{2},2600{0},R"))
    assert [finding.sample_id for finding in reading.findings] == [f"2600{n}" for n in range(1, 13)]


@pytest.mark.parametrize("patient", ["Patientennr.", "N° patient", "Nº Historia", "ID paziente"])
def test_one_id_for_two_patients_gives_neither_a_result(read, patient):
    rows = "260011,71,R,\n260011,72,,S\n260012,73,S,\n260013,74,R,\n"
    reading = read(f"Accession,{patient},AMP,CIP\n{rows}")
    assert said(reading) == ["260012 ampicillin S", "260013 ampicillin R"]
    assert reading.refused == ["sample 260011 is given to several patients"]


@pytest.mark.parametrize("site", ["Hospital", "Standort", "Hospital name"])
def test_another_sites_sample_with_the_same_id_is_not_ours(read, site):
    text = f"Accession,{site},AMP,CIP\n260011,{{}},R,\n260011,South,,S\n260012,South,S,\n"
    assert said(read(text.format("North"))) == ["260011 ampicillin R", "260012 ampicillin S"]
    unknown = read(text.format("East"))
    assert said(unknown) == ["260012 ampicillin S"]
    assert unknown.refused == ["sample 260011 is at several sites, and none is named north"]


def test_every_column_is_named(read):
    summary = Summary()
    summary.add(read("Lab No,Ward,Organism,AMP,Remark\n0071,3,eco,R,none\n"))
    assert list(summary.lines())[1:] == [
        "  columns used: Lab No (sample), Organism, AMP (ampicillin)",
        "  columns left out: Ward, Remark",
    ]


def test_a_long_table_comes_in_parts_that_keep_each_accession_whole(tmp_path):
    rows = [f"A{n:06},{drug},S,\n" for drug in ("AMP", "CIP") for n in range(1500)]
    rows[2345] = "A000845,CIP,S,R\n"
    (tmp_path / "t.csv").write_text("".join(["Accession,Drug,SIR,Final\n", *rows]))
    parts = [part for part in read_parts(tmp_path / "t.csv", SITE) if part.findings]
    assert len(parts) > 2
    assert [len(f.labels) for part in parts for f in part.findings] == [2] * 1500
    assert [line for part in parts for line in said(part) if "R" in line] == [
        "A000845 ciprofloxacin R"
    ]


def test_the_parts_of_a_table_are_not_held_together(tmp_path):
    rows = (f"A{n:06},R,S,S,R\n" for n in range(12_000))
    (tmp_path / "t.csv").write_text("".join(["Accession,AMP,CIP,GEN,MEM\n", *rows]))
    blocks = [sys.getallocatedblocks() for _ in read_parts(tmp_path / "t.csv", SITE)]
    assert len(blocks) > 10
    assert blocks[-1] - blocks[4] < 8000
