"""What a column's name says about it."""

import re
from collections.abc import Collection, Iterable, Mapping

from maldiwatch import vocabulary
from maldiwatch.errors import Refusal
from maldiwatch.laboratory.tables.layouts import site_headings
from maldiwatch.tables.columns import column_key, column_words, matching_columns

_WHO = frozenset(
    column_words(
        """isolate isolat patient patienten strain stamm souche sample probe specimen accession
        subject donor participant animal individual case group mixture"""
    )
)
_STRAIN = "strain", "stamm", "souche"
_NUMBER = frozenset(
    ["id", "ids", "no", "nr", "num", "number", "name", "code", "key", "uid", "uuid"]
)
_ABOUT = frozenset(
    column_words(
        """row index unnamed date day time timestamp year month week age sex gender site hospital
        ward lab laboratory instrument machine device batch run plate spot position well replicate
        rep fold split label class target outcome mic publication paper study reference pmid doi
        medium culture path file species organism outbreak clone resistant resistance"""
    )
)
_TYPE_HEADINGS = (
    *("ST", "MLST", "MLST ST", "cgMLST", "sequence type", "CC", "clonal complex", "clonal group"),
    *("clone", "clon", "Klon", "clone id", "lineage", "clade", "cluster", "cluster id"),
    *("serotype", "serovar", "serogroup", "ribotype", "pulsotype"),
    *("spa", "spa type", "emm", "emm type", "PFGE", "PFGE type"),
)
_VAGUE_HEADINGS = "type", "Typ", "typing", "subtype", "genotype", "strain type"
"""These may hold strains, or specimen types or resistance genes."""
STRAIN_HEADINGS = (*_TYPE_HEADINGS, *_VAGUE_HEADINGS, *_STRAIN)
_TYPES, _VAGUE = (frozenset(map(column_key, each)) for each in (_TYPE_HEADINGS, _VAGUE_HEADINGS))
_HOST = re.compile(
    r"^(pat|subject|donor|participant|animal|individual|case|group|mrn|ipp|nhc)(?!h)"
)
_REPLICATE = re.compile(
    r"(bio|biol|biological|tech|techn|technical)?(rep|repl|replicate|repeat)s?(id|no|nr|number)?"
)
_BODY_SITE = re.compile(r"\b(urine?|blood|wound|sputum|swab|stool|skin|respiratory)\b", re.I)


def find_column(wanted: str, names: Iterable[str]) -> str | None:
    """The column of that name, as the table spells it."""
    names = list(names)
    return next((names[at] for at in matching_columns(wanted, names)), None)


def find_result(wanted: str, names: Collection[str]) -> str | None:
    """As `find_column`, and an antibiotic is also found by its code or another spelling."""
    found, drug = find_column(wanted, names), vocabulary.antibiotic(wanted)
    if found is None and drug:
        same = [name for name in names if vocabulary.antibiotic(name) == drug]
        return same[0] if len(same) == 1 else None
    return found


def require_column(wanted: str, names: Iterable[str], file: object) -> str:
    names = list(names)
    if (found := find_result(wanted, names)) is None:
        shown = names if len(names) <= 20 else [*names[:8], "...", *names[-8:]]
        raise Refusal("no_column", f"{file} has no column {wanted}. It has: {', '.join(shown)}")
    return found


def names_isolates(name: str) -> bool:
    """True for "isolate", "Patient ID" and "ID", but not for "sample_type" or "plate_id"."""
    stem = [
        re.sub("(?<=...)(id|no|nr)$", "", word)
        for word in column_words(name)
        if word not in _NUMBER
    ]
    if stem == ["lab"]:
        return bool(re.fullmatch(r"lab(id|no|nr|num|number)", column_key(name)))
    return _WHO.issuperset(stem) if stem else column_words(name) == ["id"]


def names_types(name: str) -> bool:
    """True for "ST", "MLST" and "spa type", whose every value is a strain of many isolates."""
    return column_key(name) in _TYPES


def names_strains(name: str) -> bool:
    """True for "strain" and "Strain ID", which many laboratories call an isolate."""
    return names_isolates(name) and column_words(name)[0] in _STRAIN


def may_hold_strains(name: str) -> bool:
    return names_types(name) or names_strains(name) or column_key(name) in _VAGUE


def spans_isolates(name: str) -> bool:
    """Whether one value of a column that groups rows, such as a patient, may be many isolates."""
    return bool(_HOST.search(column_key(name))) or (
        names_circumstance(name) and not names_isolates(name) and not counts_replicates(name)
    )


def counts_replicates(name: str) -> bool:
    """True for "replicate", "BioRep" and "technical_replicate_no"."""
    return bool(_REPLICATE.fullmatch(column_key(name)))


def organism_column(names: Iterable[str]) -> str | None:
    return next((n for n in names if column_words(n)[:1] in (["species"], ["organism"])), None)


def site_column(columns: Mapping[str, Collection[str]]) -> str | None:
    """The column that names the laboratory. Many a "site" is the body's."""
    for name in filter(None, (find_column(wanted, columns) for wanted in site_headings())):
        cells = set(columns[name])
        if any(cells) and not any(map(_BODY_SITE.search, cells)):
            return name
    return None


def describes_row(name: str) -> bool:
    """Whether a column of numbers is about the sample, and so no measurement of it."""
    parts = column_words(name)
    return (
        not parts
        or names_isolates(name)
        or may_hold_strains(name)
        or counts_replicates(name)
        or not (_WHO | _ABOUT).isdisjoint(parts)
        or (parts[-1] in _NUMBER and parts != ["no"])
        or (len(name) > 5 and vocabulary.antibiotic(name) is not None)
    )


def names_circumstance(name: str) -> bool:
    """Whether a column says where, when or how a sample was measured."""
    return not _ABOUT.isdisjoint(column_words(name))
