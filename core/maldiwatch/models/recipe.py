"""A recipe says how spectra become features, and how a model is trained on them."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from maldiwatch.errors import UsageError
from maldiwatch.models.card import Intermediate, Kind, Limits
from maldiwatch.settings import Section
from maldiwatch.spectra.features import Features
from maldiwatch.spectra.processing import Processing

PRESETS = resources.files("maldiwatch.models") / "presets"

Written = TypeVar("Written", bound=BaseModel)
Share = Annotated[float, Field(gt=0, lt=1)]


class Part(BaseModel):
    """One of the trainer's parts, by name. Its other keys are that part's own settings."""

    model_config = ConfigDict(extra="allow", frozen=True)

    name: str


class Validation(Section):
    folds: int = Field(default=5, ge=2, le=100)
    leave_out: str | None = None
    """A column whose values are left out in turn, or "group" for one isolate at a time."""
    transfer: bool = True
    """Also test across sites or instruments, and forward in time, where the data have them."""
    optimistic: bool = False
    """Also report what tuning and selecting on all the data, outside the folds, would claim."""


class Calls(Section):
    very_major: Share = 0.03
    major: Share = 0.03
    confidence: Share = 0.6
    """The least probability of any call."""
    sensitivity: Share | None = None
    """The lower limit finds this share of the positive isolates, with no margin for chance."""
    refused: Share = 0.05
    """The share of known spectra that the novelty test may refuse."""
    likeness: Share = 0.7
    """It refuses nothing above this: training data are more alike than next month's will be."""
    intermediate: Intermediate = "R"

    @property
    def limits(self) -> Limits:
        missed = self.very_major if self.sensitivity is None else round(1 - self.sensitivity, 9)
        return Limits(very_major=missed, major=self.major, confidence=self.confidence)


class Recipe(Section):
    name: str
    description: str = ""
    kind: Kind | None = None
    """What its models predict, where the labels do not show it."""
    processing: Processing = Field(default_factory=Processing)
    features: Features = Field(default_factory=Features)
    tuning: tuple[Part, ...] = ()
    selection: tuple[Part, ...] = ()
    augmentation: tuple[Part, ...] = ()
    learner: Part = Part(name="xgboost")
    validation: Validation = Validation()
    calls: Calls = Calls()
    conditions: tuple[str, ...] = ("medium", "culture_age")
    """Label columns that hold culture conditions, to which a model is then limited."""
    studies: tuple[Part, ...] = ()

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with values replaced by dotted key, such as {"learner.max_depth": 4}."""
        fields = self.model_dump(mode="json")
        # A mass range that nobody stated stays open, for the data to decide.
        unstated = not any(key.startswith("processing.mass_range.") for key in changes)
        if unstated and self.processing.takes_range_from_data:
            del fields["processing"]["mass_range"]
        for dotted, value in changes.items():
            *parents, key = (int(word) if word.isdecimal() else word for word in dotted.split("."))
            try:
                table: Any = fields
                for parent in parents:
                    table = table[parent]
                table[key] = value
            except (LookupError, TypeError):
                raise UsageError(f"recipe {self.name} has no setting {dotted}") from None
        try:
            return self.model_validate(fields)
        except ValidationError as error:
            raise UsageError(f"recipe {self.name}: {faults(error)}") from None


def preset_names() -> list[str]:
    return names_in(PRESETS)


def names_in(shipped: Traversable) -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in shipped.iterdir())


def load_recipe(name_or_path: str | Path) -> Recipe:
    """A preset by its name, or a TOML file."""
    return read_recipe(Recipe, name_or_path, PRESETS, "a preset")


def read_recipe(
    kind: type[Written], name_or_path: str | Path, shipped: Traversable, what: str
) -> Written:
    names = names_in(shipped)
    file = shipped / f"{name_or_path}.toml" if str(name_or_path) in names else Path(name_or_path)
    if not file.is_file():
        raise UsageError(f"{name_or_path} is neither a recipe file nor {what} ({', '.join(names)})")
    try:
        written = tomllib.loads(file.read_text("utf-8-sig"))
        return kind.model_validate({"name": file.name.removesuffix(".toml"), **written})
    except ValidationError as error:
        raise UsageError(f"{name_or_path}: {faults(error)}") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{name_or_path}: {error}") from None


def faults(error: ValidationError) -> str:
    """The first few things that pydantic found wrong, on one line."""
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ")
        for fault in error.errors()[:5]
    ).replace("Value error, ", "")
