import pytest
from pydantic import ValidationError

from maldiwatch.laboratory.samples import split_sample_id
from maldiwatch.results import Result
from maldiwatch_hub.intake.identity import identify, named_by_path, role_of
from maldiwatch_hub.settings import DEFAULT_SITE, SiteSettings


@pytest.mark.parametrize(
    ("sample_id", "expected"),
    [
        ("A260001-1", ("A260001", "1")),
        (" a260001_2 ", ("a260001", "2")),
        ("000108", ("000108", "")),
        ("ISO501", ("ISO501", "")),
        ("2026-1", ("2026-1", "")),
        ("2026-001234", ("2026-001234", "")),
        ("26.123456.3", ("26.123456", "3")),
        ("SAMPLE-1", ("SAMPLE-1", "")),
        ("Ecoli", None),
        ("A260001 or A260002", None),
        ("A1|B2", None),
        ("252fd65e-df92-4142-966f-eca19b05c42d", None),
        ("1" * 65, None),
    ],
)
def test_the_default_pattern(sample_id, expected):
    assert split_sample_id(DEFAULT_SITE, sample_id) == expected


@pytest.mark.parametrize(
    ("sample_id", "sample_type", "role"),
    [
        ("BTS", None, "control"),
        ("bts_2", None, "control"),
        ("ATCC25922", None, "control"),
        ("QC-0412", None, "control"),
        ("Kalibrant1", None, "control"),
        ("A260001", "Standard", "control"),
        ("A260001", "PositiveControl", "control"),
        ("A260001", "NegativeControl", "blank"),
        ("Blank 1", None, "blank"),
        ("neg ctrl", None, "blank"),
        ("A260001", "Sample", "sample"),
        ("A260001", "BloodCulture", "sample"),
        ("AQCB1234", None, "sample"),
    ],
)
def test_roles(sample_id, sample_type, role):
    assert role_of(DEFAULT_SITE, sample_id, sample_type) == role


def test_a_site_has_its_own_patterns():
    site = SiteSettings(
        sample_pattern=r"(?P<accession>M\d{4}) iso(?P<isolate>\d+)",
        path_pattern=r"/(?P<sample>[^/]+)\.mzxml$",
    )
    export = Result(id="a", path="/runs/m1234 iso02.mzXML", outcome="read")
    assert identify(site, named_by_path(site, export)).name == ("m1234", "2")
    assert identify(DEFAULT_SITE, export).hold == "no_sample_id"
    assert split_sample_id(site, "A260001-1") is None


@pytest.mark.parametrize(
    ("path", "stated", "expected"),
    [
        ("/data/plate7/0_F10/1/1SLin/fid", "plate7", "plate7/0_F10"),
        ("/data/BTS/0_F10/1/1SLin/fid", "BTS", "BTS"),
        ("/data/252fd65e-df92-4142-966f-eca19b05c42d/0_A1/1/1SLin/fid", "A260001", "A260001"),
        ("/data/export.mzML", "A260001", "A260001"),
    ],
)
def test_a_path_pattern_overrules_the_files_where_it_finds_an_id(path, stated, expected):
    site = SiteSettings(path_pattern=r"(?P<sample>[^/]+/0_\w+)/")
    result = Result(id="a", path=path, outcome="read", sample_id=stated)
    assert named_by_path(site, result).sample_id == expected


def test_a_spot_named_after_its_position_has_no_id():
    spot = Result(id="a", path="", outcome="read", sample_id="B7", spot="B7")
    assert identify(DEFAULT_SITE, spot).hold == "no_sample_id"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"sample_pattern": "("}, "not a regular expression"),
        ({"sample_pattern": ".+"}, "accession"),
        ({"lis": {}}, "either an address or a folder"),
        ({"lis": {"folder": "out", "tls": {}}}, "tls needs an address"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
    ],
)
def test_senseless_settings_are_refused(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        SiteSettings(**settings)
