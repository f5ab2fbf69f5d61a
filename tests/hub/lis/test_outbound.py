import lzma
import re
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from hypothesis import given, settings
from hypothesis import strategies as st

from maldiwatch.isolates.patients import NO_ORDER
from maldiwatch.isolates.reports import Report
from maldiwatch.isolates.statements import Statement, code_for
from maldiwatch.labels import Order
from maldiwatch.laboratory.character_sets import CODECS
from maldiwatch.laboratory.hl7.inbound import read_messages
from maldiwatch.laboratory.hl7.segments import parse, unescape
from maldiwatch.laboratory.sites import Site
from maldiwatch_hub.lis.hl7.outbound import compose, escape
from maldiwatch_hub.lis.identifiers import report_id
from maldiwatch_hub.settings import SiteSettings

NOON = datetime(2026, 1, 15, 12, tzinfo=UTC)
MODEL = {"model": "ecoli 1", "model_hash": "abc", "probability": 0.934}
SPECIES = Statement(
    code="SPECIES", kind="species", target="species", value="ECO", label="Escherichia coli", **MODEL
)
CRO = Statement(
    code="CRO",
    kind="resistance",
    target="ceftriaxone",
    organism=SPECIES.label,
    value="LIKELY",
    **MODEL,
)
NO_CALL = replace(CRO, value="NOCALL", probability=None, reason="the spots disagree")
CLONE = Statement(code="CLONE", kind="clone", target="clone", value="LIKELY", label="ST1", **MODEL)
ORDER = Order(
    sample_id="A1", specimen_id="S1", pid="PID|1||77^^^H^MR||Müller^Jo", collected_at=NOON
)
AWKWARD = st.text(st.sampled_from('|^~\\&\r\n\x0b\x1c\0"≤é') | st.characters(), max_size=300)


def message(statements=(), withdrawn=(), kind="report", order=NO_ORDER, accession="A260001", **lis):
    names = {"accession": accession, "typed_accession": accession, "number": "1"}
    isolate = SimpleNamespace(site="north", first_at=NOON, **names)
    source = {"result_ids": [], "acquisitions": [], "instrument": "bench", "acquired_at": NOON}
    said = {"kind": kind, "statements": statements, "withdrawn": withdrawn, "order": order}
    site = SiteSettings(timezone="Europe/Zurich", lis={"folder": "out", **lis})
    report = Report(**said, **source, test=False)
    return compose(isolate, report, report_id(isolate, 0), 0, site, NOON)[1]


def validate(body):
    parsed = parse_message(body.decode(), validation_level=VALIDATION_LEVEL.STRICT)
    assert parsed.validate()
    assert len(parsed.to_er7().split("\r")) == body.count(b"\r")


def named(body, name):
    return [segment for segment in parse(body) if segment.name == name]


MESSAGES = {
    "report": message([SPECIES, CRO, CLONE]),
    "no-call": message([SPECIES, NO_CALL], order=ORDER),
    "correction": message([SPECIES, NO_CALL], [CLONE], "correction"),
    "retraction": message([], [SPECIES, CRO], "retraction"),
    "local codes": message([CRO], codes={"MW-PRED-CRO": "CRO", "MW-LIKELY": "POS"}),
}


@pytest.mark.parametrize("body", MESSAGES.values(), ids=MESSAGES)
def test_it_is_valid_and_cannot_pass_for_a_susceptibility_test(body):
    validate(body)
    (obr,) = named(body, "OBR")
    assert (obr.raw(26), obr.raw(29)) == ("", "")
    assert "not a susceptibility test" in named(body, "NTE")[0].get(3)
    for obx in named(body, "OBX"):
        assert (obx.get(3, 3), obx.raw(6), obx.raw(8)) == ("99MW", "", "")
        assert obx.get(11) in ("P", "W")
    echo = body.replace(b"|MALDIWATCH|", b"|LIS|").replace(b"|P|", b"|F|")
    assert read_messages(echo, Site("north")).findings == []


def test_a_report_says_what_the_example_says(data):
    ours, example = message([CRO]), (data / "hl7" / "example-result.hl7").read_bytes()
    assert [(obx.raw(2), obx.raw(3), obx.get(4), obx.get(11)) for obx in named(ours, "OBX")] == [
        (obx.raw(2), obx.raw(3), obx.get(4), obx.get(11)) for obx in named(example, "OBX")[1:4]
    ]
    assert [obx.get(5) for obx in named(ours, "OBX")] == ["MW-LIKELY", "0.93", "ecoli 1"]
    assert named(ours, "MSH")[0].get(7) == "20260115130000+0100"


def test_a_species_has_its_standard_code_or_else_the_sites_or_ours():
    def value(statement, **lis):
        return named(message([statement], **lis), "OBX")[0].raw(5)

    assert value(SPECIES) == "112283007^Escherichia coli^SCT"
    assert value(SPECIES, codes={"MW-ECO": "ESCCOL"}) == "ESCCOL^Escherichia coli^99MW"
    assert value(replace(SPECIES, value="X", label="species1")) == "MW-X^species1^99MW"


def test_a_no_call_has_a_reason_and_no_probability():
    first, later = message([NO_CALL]), message([NO_CALL], kind="correction")
    assert "the spots disagree" in named(first, "NTE")[1].get(3)
    assert [obx.get(2) for obx in named(first, "OBX")] == ["CE", "ST"]
    assert [(o.get(5), o.get(11)) for o in named(later, "OBX") if o.get(2) == "NM"] == [("", "W")]


def test_a_retraction_withdraws_every_observation():
    assert [obx.get(11) for obx in named(MESSAGES["retraction"], "OBX")] == ["W"] * 6


def test_the_character_set_is_named_when_it_matters():
    sets = [named(MESSAGES[name], "MSH")[0].get(18) for name in ("report", "no-call")]
    assert sets == ["", "UNICODE UTF-8"]


@given(AWKWARD)
def test_text_stays_text(text):
    escaped = escape(text)
    assert not set(escaped) & set("|^~&\r\n\x0b\x1c")
    assert "".join(c if c.isprintable() else " " for c in text).startswith(unescape(escaped))


@settings(max_examples=10)
@given(AWKWARD.filter(str.strip))
def test_no_text_breaks_the_message(text):
    odd = replace(NO_CALL, code=code_for(text.encode(errors="replace").decode()), target=text)
    statements = [replace(SPECIES, label=text), replace(odd, reason=text, model=text)]
    body = message(statements, accession=f"A{text}".encode(errors="replace").decode())
    validate(body)
    assert [s.name for s in parse(body)] == [s.name for s in parse(message([SPECIES, NO_CALL]))]


def test_codes_are_short_and_tell_similar_names_apart():
    names = [
        "ST131",
        "ST131-H30",
        "ST131/H30",
        "Enterococcus faecalis",
        "Enterococcus faecium",
        "β",
    ]
    codes = [code_for(name) for name in names]
    assert len(set(codes)) == len(names)
    assert codes[0] == "ST131"
    assert max(map(len, codes)) <= 11


def test_obr_2_has_the_placers_number_unless_the_lis_wants_the_accession():
    def numbers(**options):
        (obr,) = named(message([CRO], **options), "OBR")
        return obr.raw(2), obr.raw(18)

    assert numbers(order=FULL_ORDER) == ("P1^CPOE", "A260001")
    assert numbers() == numbers(order=FULL_ORDER, order_number="accession")
    assert numbers() == ("A260001^LIS", "A260001")


FULL_ORDER = replace(
    ORDER,
    pid="PID|2||77^^^H^MR||Doe^Jo^^^^^L||19700101|F",
    placer="P1",
    placer_authority="CPOE",
    provider="5^Who^Al",
)
KINDS = {
    "report": ([SPECIES, CRO, CLONE], [], "report"),
    "no-call": ([NO_CALL], [], "report"),
    "correction": ([SPECIES, CRO], [], "correction"),
    "correction to a no-call": ([SPECIES, NO_CALL], [], "correction"),
    "partial withdrawal": ([SPECIES], [CRO], "correction"),
    "retraction": ([], [SPECIES, CRO], "retraction"),
    "retraction of a no-call": ([], [NO_CALL], "retraction"),
}
LEFT_TO_THE_SITE = {"MSH-15", "MSH-16", "MSH-21", "OBX-23", "OBX-24", "OBX-29"}
"""As docs/lis.md says."""


def profile_file(data, name):
    return lzma.decompress((data / "hl7/lri-profile" / f"LRI_{name}.xml.xz").read_bytes()).decode()


def grammar(element):
    """A pattern for the names of the segments that a message or group may have."""
    inner = "".join(map(grammar, element)) or f"{element.get('Ref')[:3]} "
    least, most = element.get("Min", "1"), element.get("Max", "1").strip("*")
    return f"(?:{inner}){{{least},{most}}}"


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_kind_has_the_profiles_structure(data, kind):
    profile = ElementTree.fromstring(profile_file(data, "integration_profile"))
    structure = profile.find(".//Message[@ID='ORU_R01:LRI_NG_FRU']")
    body = message(*kind, order=FULL_ORDER)
    segments = [segment for segment in parse(body) if segment.name]
    assert re.fullmatch(grammar(structure), "".join(f"{s.name} " for s in segments))
    kinds = [s.get("Ref") for s in structure.iter("Segment") if s.get("Usage") != "O"]
    wrong = set()
    for segment in segments:
        reference = next(name for name in kinds if name.startswith(segment.name))
        fields = profile.findall(f"Segments/Segment[@ID='{reference}']/Field")
        for number, field in enumerate(fields, 1):
            if field.get("Usage") == ("X" if segment.raw(number) else "R"):
                wrong.add(f"{segment.name}-{number}")
    assert wrong == LEFT_TO_THE_SITE
    (pid,), (orc,), (obr,) = (named(body, name) for name in ("PID", "ORC", "OBR"))
    assert (pid.get(1), orc.get(1)) == ("1", "RE")
    assert (orc.raw(2), orc.raw(3), orc.raw(12)) == (obr.raw(2), obr.raw(3), obr.raw(16))
    set_ids = [int(obx.get(1)) for obx in named(body, "OBX")]
    assert set_ids == list(range(1, len(set_ids) + 1))


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_every_kind_keeps_the_profiles_status_rules(data, kind):
    sentence = r"(LRI- \d+): Any OBR-25 valued '(.)' (with|without) any related OBX-11 (.*) SHALL"
    rules = re.findall(sentence, profile_file(data, "Constraints"))
    assert len(rules) == 13
    body = message(*kind)
    overall, statuses = named(body, "OBR")[0].get(25), {obx.get(11) for obx in named(body, "OBX")}
    applying = [rule for rule in rules if rule[1] == overall]
    assert applying
    for name, _, how, values in applying:
        listed = set(re.findall(r"'([A-Z])\b", values))
        meant = statuses - listed if re.search("not|except", values) else statuses & listed
        assert bool(meant) == (how == "without"), name


def test_the_character_sets_are_those_of_table_0211(data):
    library = ElementTree.fromstring(profile_file(data, "ValueSet_Library"))
    table = library.find(".//ValueSetDefinition[@BindingIdentifier='HL70211']")
    without_codec = {"CNS 11643-1992", "UNICODE UTF-16", "UNICODE UTF-32"}
    differing = {entry.get("Value") for entry in table} ^ CODECS.keys()
    assert differing == {"ASCII", "UNICODE", "8859/15", *without_codec}


def test_a_clone_that_names_its_target_is_named_once():
    fields = {"code": "ST1", "kind": "clone", "value": "UNLIKELY", "label": "ST1", **MODEL}
    words = [Statement(target=target, **fields).words for target in ("ST1", "clone")]
    assert words == ["ST1 unlikely", "clone ST1 unlikely"]
