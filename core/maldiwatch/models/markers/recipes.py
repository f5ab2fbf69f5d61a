"""A marker's recipe: one of the published ones, or a laboratory's own TOML file."""

import tomllib
from importlib import resources
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from maldiwatch import vocabulary
from maldiwatch.labels import SPECIES
from maldiwatch.models.card import Marker, Name
from maldiwatch.models.recipe import names_in, read_recipe

_FILES = resources.files("maldiwatch.models.markers")
PUBLISHED = _FILES / "published"


class MarkerRecipe(Marker):
    model_config = ConfigDict(extra="forbid")

    name: Name
    organism: Name
    target: Name
    """The antibiotic, or with `positive` whatever else the labels are of."""
    positive: Name | None = None
    """The class that the peak shows, such as a clone. Without it, that is resistance."""

    @model_validator(mode="before")
    @classmethod
    def _with_known_landmarks(cls, written: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(written.get("organism"), str):
            return written
        organism = vocabulary.organism(written["organism"])
        known = tomllib.loads((_FILES / "landmarks.toml").read_text("utf-8"))
        return {"landmarks": known.get(organism, ()), **written, "organism": organism}

    @model_validator(mode="after")
    def _says_what_it_shows(self) -> Self:
        drug = vocabulary.antibiotic(self.target)
        if drug and self.positive:
            raise ValueError("with an antibiotic as `target`, leave out `positive`")
        if not (drug or self.positive):
            raise ValueError(
                f"{self.target} is not a known antibiotic. For a clone, name it as `positive`"
            )
        # Its answer would take the place of the species in a report.
        if self.target.casefold() == SPECIES:
            raise ValueError("a marker cannot name the species: give another `target`")
        return self


def published_names() -> list[str]:
    return names_in(PUBLISHED)


def is_marker_recipe(name_or_path: str | Path) -> bool:
    return str(name_or_path) in published_names() or Path(name_or_path).suffix.lower() == ".toml"


def load_marker_recipe(name_or_path: str | Path) -> MarkerRecipe:
    return read_recipe(MarkerRecipe, name_or_path, PUBLISHED, "a published marker")
