"""The `[trainer]` section of the settings."""

from typing import Self

from pydantic import Field, field_validator, model_validator

from maldiwatch import vocabulary
from maldiwatch.labels import SPECIES
from maldiwatch.models.card import Kind
from maldiwatch.settings import Section
from maldiwatch_trainer.panel.pairs import model_name


class Target(Section):
    organism: str = Field(default="", description="The species that the model is for.")
    target: str = Field(min_length=1, description='An antibiotic, "species" or a clone column.')
    preset: str = Field(
        default="", description='A preset or recipe file: "resistance" or "species".'
    )
    name: str = Field(
        default="", max_length=200, description="The models' name: organism and target."
    )
    positive: str | None = Field(
        default=None, description="The clone to find, against all the others."
    )
    new_isolates: int = Field(
        default=100, ge=1, description="How many new labels make a candidate."
    )
    held_out: float = Field(
        default=0.25, gt=0, le=0.5, description="The share kept back as its test."
    )
    max_isolates: int = Field(
        default=10_000, ge=10, description="Only the newest so many are used."
    )
    keep: int = Field(
        default=3, ge=1, description="How many never-promoted candidates stay in shadow."
    )

    @field_validator("organism")
    @classmethod
    def _usual_organism(cls, text: str) -> str:
        return vocabulary.organism(text)

    @field_validator("target")
    @classmethod
    def _usual_target(cls, text: str) -> str:
        return vocabulary.antibiotic(text) or text.strip().casefold()

    @model_validator(mode="after")
    def _has_an_organism(self) -> Self:
        if (self.target == SPECIES) == bool(self.organism):
            raise ValueError('every target but "species" names an organism, and that names none')
        return self

    @property
    def recipe(self) -> str:
        return self.preset or ("species" if self.target == SPECIES else "resistance")

    @property
    def kind(self) -> Kind:
        if self.target == SPECIES:
            return "species"
        return "resistance" if vocabulary.antibiotic(self.target) else "clone"

    @property
    def model_name(self) -> str:
        return self.name or model_name(self.organism, self.target, self.positive or "")


class TrainerSettings(Section):
    targets: tuple[Target, ...] = Field(default=(), description="The models to retrain.")
    panel: bool = Field(
        default=True, description="With no targets, train the species and every pair with labels."
    )
    interval_seconds: float = Field(
        default=60, gt=0, le=1e9, description="How often to look for work."
    )
    reference_spectra: int = Field(
        default=50, ge=3, description="How many good spectra make an instrument's first reference."
    )
    refresh_spectra: int = Field(
        default=200,
        ge=1,
        description="After how many more it is searched for new kinds of spectrum.",
    )

    @property
    def finds_targets(self) -> bool:
        return self.panel and not self.targets

    @property
    def species_isolates(self) -> int:
        """How many of the newest isolates a species model is trained on."""
        targets = [Target(target=SPECIES)] if self.finds_targets else self.targets
        return max((each.max_isolates for each in targets if each.target == SPECIES), default=0)

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [target.model_name for target in self.targets]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"two targets would be called {twice}: give one a name")
        return self
