import sys

import numpy as np
import pytest
import torch

from maldiwatch.errors import UsageError
from maldiwatch.models.recipe import Part
from maldiwatch_trainer.fitting.interfaces import Learner
from maldiwatch_trainer.fitting.learners.cnn import Cnn
from maldiwatch_trainer.fitting.learners.networks import Network


def test_the_layers_are_the_papers():
    network = Network(Cnn(), 18000, 2, 1.0)
    weights = [tuple(value.shape) for name, value in network.named_parameters() if "weight" in name]
    assert network.pool == 100
    assert weights == [(3, 1, 6), (512, 3 * 179), (1024, 512), (1024,), (2, 1024)]


def test_the_shortcut_has_the_outputs_and_gradients_of_a_whole_convolution():
    torch.manual_seed(0)
    network = Network(Cnn(hidden=(8, 8), positions=10), 1100, 2, 0.5)
    matrix = np.random.default_rng(0).random((5, 1100), np.float32)
    whole = network(torch.from_numpy(matrix))
    short = network.shortcut(matrix, np.arange(5))
    torch.testing.assert_close(short, whole)
    torch.testing.assert_close(
        torch.autograd.grad(short.square().sum(), network.convolution.weight),
        torch.autograd.grad(whole.square().sum(), network.convolution.weight),
    )


@pytest.mark.parametrize("seed", range(8))
def test_every_filter_starts_out_answering_to_a_peak(seed):
    torch.manual_seed(seed)
    network = Network(Cnn(hidden=(2, 2)), 6, 2, 1.0)
    assert (network.convolution(torch.ones(1, 1, 6)) > 0).all()


def test_without_torch_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UsageError, match=r"needs torch: .*pip install '\.\[cnn\]'"):
        Learner.named(Part(name="cnn"))
