"""A site's models as a table of species by drug, and the promotion of several at once."""

from typing import Annotated

from fastapi import Query

from maldiwatch_hub.actions.readiness import rivalries
from maldiwatch_hub.web.access import Name, Visitor, not_found
from maldiwatch_hub.web.views import Shown
from maldiwatch_hub.web.views.answers import Model
from maldiwatch_hub.web.views.models import Rated, Survey

Versions = list[Rated]
"""Of one organism and target: the serving model, then those in shadow, newest first."""


class PanelPage(Shown):
    site: str | None
    cautions: list[str]
    """What the site lacks for predictions to reach a LIS."""
    pairs: dict[str, dict[str, Versions]]
    """By species and drug."""
    drugs: list[str]
    others: list[Versions]
    """The models for species, clones and markers."""

    def versions(self) -> list[Rated]:
        cells = [*self.others, *(cell for row in self.pairs.values() for cell in row.values())]
        return [rated for cell in cells for rated in cell]


class Candidate(Shown):
    this: Rated
    replaces: Model | None


class Promotion(Shown):
    site: str | None
    candidates: list[Candidate]
    conflicts: list[str]
    """Why they cannot be promoted together."""
    cautions: list[str]
    """What the site would still lack for their predictions to reach a LIS."""


def panel(visit: Visitor, site: Name = None) -> PanelPage:
    """Each species and drug at a site, with its models' states, rates and what they wait for."""
    survey = Survey(visit, visit.site(site))
    pairs: dict[str, dict[str, Versions]] = {}
    others = []
    for versions in survey.by_purpose():
        first = versions[0].model
        if first.kind == "resistance" and first.organism:
            pairs.setdefault(first.organism, {})[first.target] = versions
        else:
            others.append(versions)
    return PanelPage(
        site=survey.site,
        cautions=list(survey.ready.site_cautions()) if survey.site else [],
        pairs=pairs,
        drugs=sorted({drug for drugs in pairs.values() for drug in drugs}),
        others=others,
    )


def promotion(
    visit: Visitor,
    site: Name = None,
    model: Annotated[tuple[str, ...], Query(description="Each one's hash, or its start.")] = (),
) -> Promotion:
    """What promoting these models together would do, with each one's warnings and `seen`."""
    survey = Survey(visit, visit.site(site))
    meant = [[key for key in survey.models if key.startswith(start)] for start in model]
    if any(len(hashes) != 1 for hashes in meant):
        raise not_found()
    chosen = list(dict.fromkeys(key for (key,) in meant))
    rows = [survey.rows[key] for key in chosen]
    return Promotion(
        site=survey.site,
        candidates=[
            Candidate(this=rated, replaces=survey.incumbent(rated.model.hash))
            for rated in survey.rate_all(chosen)
        ],
        conflicts=[f"{conflict}." for conflict in rivalries(rows)],
        cautions=list(survey.ready.site_cautions(rows)) if survey.site else [],
    )
