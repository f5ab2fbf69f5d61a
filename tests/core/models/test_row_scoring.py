import pytest

from maldiwatch.errors import Refusal
from maldiwatch.models.model import Model
from maldiwatch.models.rows import locate, read_features
from maldiwatch.models.scoring.row_scoring import score_rows
from support.samples.models import isolate_rows, write_rows


@pytest.fixture
def scored(table_model, tmp_path):
    models = [Model.load(table_model)]
    return lambda rows: list(
        score_rows(read_features(write_rows(tmp_path / "t.csv", rows)), models)
    )


def probabilities(results):
    return [result.predictions[0].probabilities for result in results]


def test_rows_get_their_ids_calls_and_driving_peak(scored):
    rows = isolate_rows(6, signal=3, seed=1)
    for row in rows:
        row["P3000"] = {"S": 9, "R": 14}[row["oxacillin"]]
    answers = [
        (r.scan, r.sample_id, p.label, p.peaks[0]) for r in scored(rows) for p in r.predictions
    ]
    assert answers == [(n, row["isolate"], row["oxacillin"], 3000) for n, row in enumerate(rows)]


def test_neither_order_nor_spelling_nor_neighbours_change_a_rows_score(scored):
    rows = isolate_rows(6, seed=1)
    respelt = [
        {k.replace("P", "X") + ".0" * ("P" in k): row[k] for k in reversed(row)} for row in rows
    ]
    expected = probabilities(scored(rows))
    assert probabilities(scored(respelt[::-1])) == expected[::-1]
    assert probabilities(scored(rows[2:3])) == expected[2:3]


def test_a_bad_row_is_refused_and_the_others_are_scored(scored):
    rows = isolate_rows(4, seed=1)
    rows[1]["P3200"], rows[2]["P3300"] = "n.d.", ""
    results = scored(rows)
    assert [result.outcome for result in results] == ["read", "refuse", "refuse", "read"]
    assert "line 3, column 'P3200'" in results[1].reason


def test_an_empty_row_gets_no_call(scored):
    (result,) = scored([dict.fromkeys(isolate_rows(1)[0], 0)])
    assert (result.predictions[0].status, result.predictions[0].reason_code) == ("no_call", "novel")


def test_missing_columns_are_named(scored):
    rows = [{name: row[name] for name in row if name != "P3100"} for row in isolate_rows(2)]
    with pytest.raises(Refusal, match="lacks 1 of the model's 12 columns, such as P3100"):
        scored(rows)


@pytest.mark.parametrize(("below", "rows"), [(0, 1), (0.25, 1), (250, 2)])
def test_masses_in_any_order_are_a_header_unless_intensities_look_alike(tmp_path, below, rows):
    lines = [range(9000, 3000, -500), [below] * 12]
    (tmp_path / "t.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))
    assert len(read_features(tmp_path / "t.csv").rows) == rows


def test_a_bare_matrix_of_another_width_is_not_taken_for_the_same_columns(tmp_path):
    (tmp_path / "three.csv").write_text("3,2,1\n4,2,1\n")
    (tmp_path / "four.csv").write_text("9,3,2,1\n9,4,2,1\n")
    three, four = (read_features(tmp_path / name) for name in ("three.csv", "four.csv"))
    assert len(three.rows) == 2
    with pytest.raises(Refusal, match="lacks 3 of the model's 3 columns"):
        locate(four, three.columns)
