"""The kinds of part that a recipe can name, and where each is found.

A part is a module of its kind's package with one class of that kind, whose fields are the part's
settings: the learner "random-forest" is `learners/random_forest.py`. Within each fold the order
is tuning, selection, augmentation, learner. Studies run last, on the finished training run.
"""

import importlib
import inspect
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from onnx import ModelProto
from pydantic import ValidationError

from maldiwatch.errors import UsageError
from maldiwatch.models.recipe import Part, Recipe, faults
from maldiwatch.settings import Section
from maldiwatch.spectra.spectrum import Floats
from maldiwatch_trainer.datasets.examples import Examples, Indices, Matrix
from maldiwatch_trainer.fitting.fold import Fold

Notes = Mapping[str, Any]
"""What a part chose or measured, as JSON values."""
NO_NOTES: Notes = {}


class RecipePart(Section, ABC):
    package: ClassVar[str]
    needs_spectra: ClassVar[bool] = False
    """Such a tuner or augmenter is passed over for a feature table."""

    @classmethod
    def named(cls, part: Part) -> Self:
        package = importlib.import_module(f"maldiwatch_trainer.{cls.package}")
        names = [module.name.replace("_", "-") for module in pkgutil.iter_modules(package.__path__)]
        found = []
        if part.name in names:
            module = importlib.import_module(f".{part.name.replace('-', '_')}", package.__name__)
            classes = (value for _, value in inspect.getmembers(module, inspect.isclass))
            found = [c for c in classes if c.__module__ == module.__name__ and issubclass(c, cls)]
        if not found or inspect.isabstract(found[0]):
            kind = cls.package.rpartition(".")[2]
            raise UsageError(f"the recipe names {part.name!r}, which is not among the {kind}")
        try:
            built: Self = found[0].model_validate(part.model_extra)
        except ValidationError as error:
            raise UsageError(f"the recipe's {part.name}: {faults(error)}") from None
        return built

    def suits(self, fold: Fold) -> bool:
        return not self.needs_spectra or fold.dataset.source.takes == "spectra"


class Fitted(Protocol):
    def probabilities(self, matrix: Matrix) -> Floats:
        """A row for each row and a column for each class. The trainer calibrates them."""

    def importances(self) -> Floats | None:
        """A weight of zero or more for each column, or None to use how far it parts the classes."""

    def graph(self) -> ModelProto:
        """One float input of [rows, columns], and a float output named "probabilities"."""


class Learner(RecipePart):
    package = "fitting.learners"

    @abstractmethod
    def fit(self, examples: Examples, seed: int) -> Fitted: ...

    def for_search(self) -> Self:
        """A cheaper twin for the inner loop of a search."""
        return self


class Selection(NamedTuple):
    columns: Indices
    notes: Notes = NO_NOTES


class Selector(RecipePart):
    package = "fitting.selection"

    @abstractmethod
    def select(self, examples: Examples, learner: Learner, seed: int) -> Selection:
        """The columns to keep, in the order in which the next part should see them."""


class Tuning(NamedTuple):
    recipe: Recipe
    notes: Notes = NO_NOTES


class Tuner(RecipePart):
    package = "fitting.tuning"

    @abstractmethod
    def tune(self, recipe: Recipe, fold: Fold) -> Tuning:
        """The recipe with its features or learner fitted to a fold's training data."""


class Augmenter(RecipePart):
    package = "fitting.augmentation"

    @abstractmethod
    def augment(self, recipe: Recipe, fold: Fold) -> Examples | None:
        """More training rows, with all the columns of `fold.examples(recipe.features)`."""


def with_changes(recipe: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """The recipe with a person's changes. Another learner starts from its own defaults."""
    if changes.get("learner.name", recipe.learner.name) != recipe.learner.name:
        changes = {"learner": {}, **changes}
    return recipe.changed(changes)
