"""A site with a hundred made-up models in every state, and labelled isolates to judge them on."""

import random
from dataclasses import replace
from types import SimpleNamespace

from msgspec import structs

from support.installation.laboratory import COLI, KLEBSIELLA, TOLD_APART

AUREUS = "Staphylococcus aureus"
_ENTERIC = (
    "amikacin",
    "cefepime",
    "ceftazidime",
    "ceftriaxone",
    "ciprofloxacin",
    "gentamicin",
    "meropenem",
    "piperacillin-tazobactam",
    "tobramycin",
    "trimethoprim-sulfamethoxazole",
)
_COCCAL = (
    "ciprofloxacin",
    "clindamycin",
    "erythromycin",
    "gentamicin",
    "oxacillin",
    "penicillin",
    "tetracycline",
    "trimethoprim-sulfamethoxazole",
)
DRUGS = {
    COLI: _ENTERIC,
    KLEBSIELLA: _ENTERIC,
    AUREUS: _COCCAL,
    "Pseudomonas aeruginosa": (*_ENTERIC[:3], *_ENTERIC[4:9]),
    "Proteus mirabilis": _ENTERIC,
    "Serratia marcescens": _ENTERIC,
    "Morganella morganii": _ENTERIC,
    "Klebsiella aerogenes": _ENTERIC,
    "Staphylococcus epidermidis": _COCCAL,
    "Enterococcus faecium": ("ampicillin", "gentamicin", "linezolid", "vancomycin"),
}
"""88 pairs. The first species is the commonest."""
ERRS = COLI, "ciprofloxacin"
"""The pair whose serving model gives its scores the wrong way round."""


def build_panel(lab, sites=("north",), isolates=200, seed=0):
    """Register 100 models, promote most at each site, and work up so many isolates at each.

    Returns hashes: `.species`, `.pairs[organism, drug]` (oldest first) and `.others`.
    """
    from maldiwatch_hub.drift.job import Drift

    for site in sites:
        if site not in lab.sites:
            lab.configure(site)
    panel, rng = _register(lab, sites), random.Random(seed)
    for site in sites:
        for first in range(0, isolates, 96):
            work_up_plate(lab, site, range(first, min(first + 96, isolates)), rng)
    drift = Drift(lab.engine)
    while drift.chart_results():
        pass
    drift.chart_errors()
    return panel


def work_up_plate(lab, site, numbers, rng):
    """Shoot a plate of isolates P26NNNNN, report them, and then send the laboratory's results."""
    cultures = {}
    for number in numbers:
        (species,) = rng.choices(list(DRUGS), [1 / n**1.5 for n in range(1, len(DRUGS) + 1)])
        cultures[f"P26{number:05}"] = species, {drug: rng.choice("RS") for drug in DRUGS[species]}
    run = f"plate {numbers[0] // 96 + 1}"
    shots = [
        _shoot(lab, sample_id, *culture, rng, run=run, spot=f"{'ABCDEFGH'[at // 12]}{at % 12 + 1}")
        for at, (sample_id, culture) in enumerate(cultures.items())
    ]
    lab.record(*shots, site=site)
    lab.report()
    for sample_id, (species, results) in cultures.items():
        lab.identify(sample_id, species, site=site, **results)
    lab.report()


def _register(lab, sites):
    classes = tuple(dict.fromkeys((*DRUGS, *TOLD_APART)))
    names = {"classes": classes, "told_apart": classes}
    species = [
        lab.add("species", "species", promote=sites, version="5e01a7c3", **names),
        lab.add("species", "species", promote=(), version="b9d24f60", **names),
    ]
    pairs = {}

    def add(organism, drug, serves):
        genus, epithet = organism.lower().split()
        card = {"organism": organism, "target": drug}
        card["version"] = f"{random.Random(len(lab.cards)).getrandbits(32):08x}"
        name, at = f"{genus[0]}{epithet}-{drug}", sites if serves else ()
        pairs.setdefault((organism, drug), []).append(
            lab.add(name, "resistance", promote=at, **card)
        )

    for number, pair in enumerate((name, drug) for name in DRUGS for drug in DRUGS[name]):
        add(*pair, serves=number % 3 != 2)
    for drug in ("ceftriaxone", "ceftriaxone", "ciprofloxacin", "ceftazidime"):
        add(COLI, drug, serves=False)
    add(KLEBSIELLA, "ceftriaxone", serves=True)
    add(AUREUS, "oxacillin", serves=False)
    others = [
        lab.add(
            name.lower(),
            "clone",
            promote=sites if serves else (),
            organism=organism,
            target=name,
            classes=(name, "other"),
            positive=name,
        )
        for name, organism, serves in (
            ("ST131", COLI, True),
            ("ST258", KLEBSIELLA, False),
            ("PSM-mec", AUREUS, False),
            ("pKpQIL", KLEBSIELLA, False),
        )
    ]
    return SimpleNamespace(species=species, pairs=pairs, others=others)


def _shoot(lab, sample_id, species, results, rng, **given):
    from maldiwatch.models.calls import decide

    def answer(prediction):
        card = lab.cards[prediction.model_hash]
        if card.kind == "species":
            chances = {name: float(name == species) for name in card.classes}
        else:
            positive = results.get(card.target) == "R"
            score = rng.betavariate(*((8, 2) if positive else (2, 8)))
            if (card.organism, card.target) == ERRS and prediction.model_hash == first:
                score = 1 - score
            chances = dict(zip(card.classes, (score, 1 - score), strict=True))
        return structs.replace(prediction, probabilities=chances, **decide(card, chances)._asdict())

    first = next(key for key, card in lab.cards.items() if (card.organism, card.target) == ERRS)
    result = lab.result(sample_id, **given)
    return replace(result, predictions=tuple(map(answer, result.predictions)))
