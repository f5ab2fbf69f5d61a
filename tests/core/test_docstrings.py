"""The examples in the notebook functions' docstrings run, and give what they show."""

import doctest

import pytest

from maldiwatch import spectra as notebook
from maldiwatch.models.model import Model
from maldiwatch.models.scoring import predict
from maldiwatch.models.transformer import RecipeTransformer
from maldiwatch.similarity.peak_lists import PeakList
from maldiwatch.similarity.ranking import rank_by_similarity

NAMES = {name: getattr(notebook, name) for name in dir(notebook)}
NAMES |= {"Model": Model, "predict": predict, "RecipeTransformer": RecipeTransformer}
NAMES |= {"PeakList": PeakList, "rank_by_similarity": rank_by_similarity}
FUNCTIONS = [value for name, value in NAMES.items() if name.islower()]


@pytest.mark.parametrize("documented", [*FUNCTIONS, Model.load, RecipeTransformer])
def test_the_example_runs(documented, unpacked, species_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "spectra").symlink_to(unpacked("maldiquant-species"))
    (tmp_path / "species.onnx").symlink_to(species_model)
    spectra = list(notebook.read_all("spectra/species1"))
    processed = notebook.process(spectra[0])
    given = {"spectra": spectra, "spectrum": spectra[0], "processed": processed}
    given["landmarks"] = notebook.build_landmarks([processed.peaks])

    example = doctest.DocTestParser().get_doctest(documented.__doc__, NAMES | given, "", None, 0)
    outcome = doctest.DocTestRunner().run(example)
    assert outcome.attempted > 0
    assert outcome.failed == 0
