"""The convolutional network of Mohammad et al. (2023), with their training schedule."""

from importlib.util import find_spec
from typing import Self

from pydantic import model_validator

from maldiwatch.errors import UsageError
from maldiwatch_trainer.datasets.examples import Examples
from maldiwatch_trainer.fitting.interfaces import Fitted, Learner
from maldiwatch_trainer.fitting.learners.network_design import NetworkDesign


class Cnn(NetworkDesign, Learner):
    @model_validator(mode="after")
    def _has_torch(self) -> Self:
        if find_spec("torch") is None:
            raise UsageError("the cnn learner needs torch: in a clone, pip install '.[cnn]'")
        return self

    def fit(self, examples: Examples, seed: int) -> Fitted:
        from maldiwatch_trainer.fitting.learners.networks import trained_network

        return trained_network(self, examples, seed)
