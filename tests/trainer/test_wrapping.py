"""Classifiers as people export them, wrapped, give their own probabilities."""

import pickle
import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from skl2onnx import to_onnx
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from torch import nn

from maldiwatch.broker.envelope import pack
from maldiwatch.broker.messages import Kind, Message
from maldiwatch.errors import Refusal, UsageError
from maldiwatch.models.model import Model
from maldiwatch.models.recipe import load_recipe
from maldiwatch.models.scoring import predict
from maldiwatch.models.transformer import RecipeTransformer
from maldiwatch.results.messages import decode_results
from maldiwatch.senders import Sender
from maldiwatch.spectra.readers import read_all, read_scans
from maldiwatch.store.models import registry
from maldiwatch_cli.commands import models
from maldiwatch_trainer.datasets.reading.unlabelled import load_unlabelled
from maldiwatch_trainer.training import train
from maldiwatch_trainer.wrapping.columns import locate_bins
from maldiwatch_trainer.wrapping.wrapping import Description, Wrapper
from maldiwatch_worker.catalogue import Catalogue
from maldiwatch_worker.settings import WorkerSettings
from maldiwatch_worker.worker import Worker
from support.samples.data import ROOT
from support.samples.models import quick_recipe, simulate, table_dataset, write_labelled
from support.servers.processes import wait_for

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

COLI = "Escherichia coli"
COARSE = load_recipe("driams").changed({"features.width": 60})
WIDTH = 300
NUMBERS = np.arange(12) % 2
LETTERS = np.array(["S", "R"])[NUMBERS]


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    """A folder of 12 E. coli from two instruments, which differ in mass. Every other one is R."""
    folder = tmp_path_factory.mktemp("wrapping") / "local-spectra"
    write_labelled(folder, 12, [COLI], spots=1)
    return folder


@pytest.fixture(scope="module")
def spectra(local):
    return sorted(read_all(local), key=lambda spectrum: spectrum.origin.sample_id)


@pytest.fixture(scope="module")
def features(spectra):
    return RecipeTransformer(COARSE).fit_transform(spectra)


@pytest.fixture
def wrap(local, tmp_path):
    def wrap(recipe=COARSE, folder=local, **told):
        told = Description(**{"name": "theirs", "target": "CRO", "organism": COLI, **told})
        wrapper = Wrapper.open(tmp_path / "theirs.onnx", recipe, told)
        return Model.from_bytes(wrapper.wrap(load_unlabelled([folder], recipe.processing)).model)

    return wrap


def resistance(model, spectra):
    return [predict(spectrum, model).probabilities["R"] for spectrum in spectra]


def scaled(learner=None):
    return make_pipeline(StandardScaler(), learner or LogisticRegression(C=0.01))


def export_network(layers, example, path):
    torch.manual_seed(0)
    network = nn.Sequential(*layers).eval()
    for weights in network.parameters():
        nn.init.normal_(weights, std=5 if weights.dim() > 1 else 0.1)
    torch.onnx.export(network, (example,), path, dynamo=False, input_names=["features"])
    return network


@pytest.mark.parametrize(
    ("learner", "labels", "dtype", "zipmap", "told"),
    [
        (scaled(), LETTERS, np.float32, True, {}),
        (scaled(), LETTERS, np.float64, False, {}),
        (scaled(), 1 - NUMBERS, np.float32, True, {"positive": "0"}),
        (RandomForestClassifier(5), NUMBERS, np.float32, False, {"classes": ["S", "R"]}),
        (KNeighborsClassifier(3), LETTERS, np.float32, True, {}),
    ],
)
def test_scikit_learn(wrap, spectra, features, tmp_path, learner, labels, dtype, zipmap, told):
    learner.fit(features, labels)
    graph = to_onnx(learner, features[:1].astype(dtype), options={"zipmap": zipmap})
    onnx.save(graph, tmp_path / "theirs.onnx")
    own = learner.predict_proba(features)[:, list(learner.classes_).index(labels[1])]
    assert resistance(wrap(**told), spectra) == pytest.approx(own, abs=1e-3)


def test_a_calibrated_pipeline_exported_as_the_manual_says(wrap, spectra, features, tmp_path):
    learner = CalibratedClassifierCV(scaled(), cv=2).fit(features, LETTERS)
    options = {LogisticRegression: {"raw_scores": True}}
    onnx.save(to_onnx(learner, features[:1], options=options), tmp_path / "theirs.onnx")
    own = learner.predict_proba(features)[:, 0]
    assert resistance(wrap(), spectra) == pytest.approx(own, abs=1e-3)


def test_watch_gives_a_wrapped_models_own_probabilities(local, spectra, features, tmp_path, start):
    learner = scaled().fit(features, LETTERS)
    onnx.save(to_onnx(learner, features[:1]), tmp_path / "theirs.onnx")
    wrapper = Wrapper.open(
        tmp_path / "theirs.onnx", COARSE, Description(name="theirs", target="CRO", organism=COLI)
    )
    model = tmp_path / "wrapped.onnx"
    model.write_bytes(wrapper.wrap(load_unlabelled([local], COARSE.processing)).model)
    watch = start("watch", local, "--backfill", "--json", "--model", model, "--home", tmp_path)

    def scored():
        return sorted((r for r in watch.rows() if r["predictions"]), key=lambda r: r["sample_id"])

    wait_for(lambda: len(scored()) == len(spectra))
    made = [prediction for row in scored() for prediction in row["predictions"]]
    own = learner.predict_proba(features)[:, 0]
    assert [p["probabilities"]["R"] for p in made] == pytest.approx(own, abs=1e-3)
    assert {p["reason_code"] for p in made} == {"band_closed"}


def test_a_recipe_that_aligns_does_so_as_in_training(wrap, spectra, features, tmp_path):
    recipe = COARSE.changed({"processing.align": True})
    aligned = RecipeTransformer(recipe).fit_transform(spectra)
    learner = scaled().fit(aligned, LETTERS)
    onnx.save(to_onnx(learner, aligned[:1]), tmp_path / "theirs.onnx")
    own, unaligned = (learner.predict_proba(matrix)[:, 0] for matrix in (aligned, features))
    assert resistance(wrap(recipe), spectra) == pytest.approx(own, abs=1e-3)
    assert abs(own - unaligned).max() > 1e-3


def test_intermediate_counts_as_resistant(wrap, spectra, features, tmp_path):
    learner = scaled().fit(features, list("SIR" * 4))
    onnx.save(to_onnx(learner, features[:1]), tmp_path / "theirs.onnx")
    own = 1 - learner.predict_proba(features)[:, 2]
    assert resistance(wrap(), spectra) == pytest.approx(own, abs=1e-3)


@pytest.mark.parametrize(
    ("layers", "shape", "outputs", "finish"),
    [
        ([nn.Linear(WIDTH, 2)], (8, WIDTH), "logits", lambda out: out.softmax(1)[:, 1]),
        ([nn.Linear(WIDTH, 1), nn.Flatten(0)], (4, WIDTH), "logits", torch.sigmoid),
        ([nn.Linear(WIDTH, 1), nn.Sigmoid()], (1, WIDTH), None, torch.ravel),
        ([nn.Linear(WIDTH, 2), nn.LogSoftmax(1)], (1, WIDTH), None, lambda out: out.exp()[:, 1]),
        (
            [nn.Conv1d(1, 2, WIDTH), nn.Flatten(), nn.Softmax(1)],
            (1, 1, WIDTH),
            None,
            lambda out: out[:, 1],
        ),
    ],
)
def test_pytorch(wrap, spectra, features, tmp_path, layers, shape, outputs, finish):
    path = tmp_path / "theirs.onnx"
    network = export_network(layers, torch.zeros(shape), path)
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="theirs.onnx.data")
    own = finish(network(torch.tensor(features).reshape(-1, *shape[1:]))).tolist()
    model = wrap(positive="1", outputs=outputs)
    assert np.ptp(own) > 0.003 and resistance(model, spectra) == pytest.approx(own, abs=1e-3)
    (tmp_path / "theirs.onnx.data").unlink()
    with pytest.raises(Refusal, match=r"file of weights .*theirs\.onnx\.data"):
        wrap(positive="1", outputs=outputs)


@pytest.mark.parametrize(
    ("layers", "told", "cause"),
    [
        ([nn.Linear(WIDTH, 2), nn.Softmax(1)], {}, "are 0, 1: say with --positive"),
        ([nn.Linear(WIDTH, 2), nn.Softmax(1)], {"positive": "R"}, "none of its classes: 0, 1"),
        ([nn.Linear(WIDTH, 2), nn.Softmax(1)], {"outputs": "logits"}, "not logits"),
        ([nn.Linear(WIDTH, 3), nn.Softmax(1)], {"target": "species"}, "name them in order"),
        ([nn.Linear(WIDTH, 2), nn.Softmax(1)], {"classes": "RS", "positive": "S"}, "susceptible"),
        ([nn.Linear(WIDTH, 2), nn.Softmax(1)], {"target": "CR0", "positive": "1"}, "CR0 is no kn"),
        ([nn.Linear(WIDTH, 2)], {}, "give --outputs logits"),
        ([nn.Linear(WIDTH, 2)], {"outputs": "probabilities"}, "gives no probabilities"),
        ([nn.Linear(WIDTH, 2), nn.Sigmoid()], {"outputs": "logits"}, "several targets"),
        ([nn.Linear(WIDTH, 1), nn.Hardsigmoid()], {}, "probabilities or --outputs logits"),
        ([nn.Linear(WIDTH, 1), nn.Sigmoid()], {"positive": "1", "organism": None}, "--organism"),
        ([nn.Linear(WIDTH, 2)], {"recipe": load_recipe("driams")}, "takes 300 .* given 6,000"),
    ],
)
def test_what_is_ambiguous_is_refused(wrap, tmp_path, layers, told, cause):
    export_network(layers, torch.zeros(1, WIDTH), tmp_path / "theirs.onnx")
    with pytest.raises((UsageError, Refusal), match=cause):
        wrap(**told)


def test_margins_and_unwrapped_files_and_pickles_are_refused(wrap, features, tmp_path):
    path, learner = tmp_path / "theirs.onnx", scaled(SVC()).fit(features, LETTERS)
    onnx.save(to_onnx(learner, features[:1]), path)
    with pytest.raises(Refusal, match="margins"):
        wrap(outputs="logits")
    with pytest.raises(Refusal, match="classifier needs `maldiwatch models wrap`"):
        Model.load(path)
    path.write_bytes(pickle.dumps(learner))
    for load in wrap, lambda: Model.load(path):
        with pytest.raises(Refusal, match=r"never loaded.*skl2onnx\.to_onnx"):
            load()


def test_a_species_classifier(wrap, tmp_path):
    labels = write_labelled(tmp_path / "run", 12, spots=1)
    species = [line.split(",")[1] for line in labels.read_text().splitlines()[1:]]
    spectra = sorted(read_all(tmp_path / "run"), key=lambda spectrum: spectrum.origin.sample_id)
    features = RecipeTransformer(COARSE).fit_transform(spectra)
    learner = scaled(LogisticRegression()).fit(features, species)
    onnx.save(to_onnx(learner, features[:1]), tmp_path / "theirs.onnx")
    model = wrap(folder=tmp_path / "run", target="species", organism=None)
    assert [predict(each, model).label[:6] for each in spectra] == [name[:6] for name in species]


def test_a_model_trained_on_some_bins_of_a_table(wrap, spectra, features, tmp_path):
    upper_edges = {at: f"P{2060 + 60 * at}" for at in range(150, 20, -1)}
    rows = [
        {"ceftriaxone": label} | {name: row[at] for at, name in upper_edges.items()}
        for label, row in zip(LETTERS, features, strict=True)
    ]
    recipe = quick_recipe(learner={"name": "ridge"}, validation__folds=2)
    trained = train(table_dataset(tmp_path / "t.csv", rows, "ceftriaxone"), recipe, name="table")
    (tmp_path / "theirs.onnx").write_bytes(trained.model)
    with pytest.raises(UsageError, match="--named-by lower or --named-by upper"):
        wrap()
    own = trained.load().runtime.probabilities(features[:, list(upper_edges)])[:, 1]
    assert resistance(wrap(named_by="upper"), spectra) == pytest.approx(own, abs=1e-3)


def test_centres_and_whole_sets_of_bins_need_no_telling():
    assert locate_bins(["2090", "2030"], COARSE, None).tolist() == [1, 0]
    names = COARSE.features.names(COARSE.processing)
    assert locate_bins(names, COARSE, None).tolist() == list(range(WIDTH))
    with pytest.raises(UsageError, match="not bins of recipe driams"):
        locate_bins(["2010", "2020"], COARSE, None)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_manuals_examples_give_their_own_probabilities_in_a_worker(
    engine, local, spectra, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("local-spectra").symlink_to(local)
    section = (ROOT / "docs/models.md").read_text("utf-8").split("## Other people's models")[1]
    names = {"spectra": spectra, "labels": LETTERS}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", section, re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            models.app(shlex.split(code.replace("\\\n", ""))[2:], standalone_mode=False)
    with engine.begin() as connection:
        for file in "forest.onnx", "network.onnx":
            registry.add_model(connection, Path(file).read_bytes(), actor="test")
    catalogue = Catalogue(engine)
    catalogue.refresh()
    shots = [shot for _, shot in simulate(tmp_path, 6, [COLI], spots=1, seed=1)]
    shots += [shot for _, shot in simulate(tmp_path, 1, ["Serratia marcescens"], spots=1)]
    messages = [Message(Kind.LIVE, Sender("north", "bench"), pack(shot)) for shot in shots]
    answers = Worker(catalogue, WorkerSettings()).answer(messages)
    *results, stranger = [result for each in answers for result in decode_results(each.body)]

    new = RecipeTransformer("driams").fit_transform([read_scans(shot)[0] for shot in shots[:-1]])
    own = {
        "forest": names["forest"].predict_proba(new)[:, 0],
        "network": names["network"](torch.tensor(new)).softmax(1)[:, 1].tolist(),
    }
    for name, probabilities in own.items():
        made = [p for result in results for p in result.predictions if p.model == name]
        assert [p.probabilities["R"] for p in made] == pytest.approx(probabilities, abs=1e-3)
        assert all(p.status == "no_call" and p.shift_ppm is not None for p in made)
    assert {p.reason_code for p in stranger.predictions} == {"novel"}


def test_a_tables_clone_model_still_needs_likeness_to_the_clone(wrap, spectra, features, tmp_path):
    """The table's clone is the first spectrum."""
    rng, edges, rows = np.random.default_rng(0), range(150, 20, -1), []
    for number in range(30):
        row = features[number % 2 * (number % 11 + 1)] * rng.lognormal(0, 0.02, WIDTH)
        names = {"isolate": f"K{number}", "clone": "no" if number % 2 else "yes"}
        rows.append(names | {f"P{2060 + 60 * at}": row[at] for at in edges})
    recipe = quick_recipe(learner={"name": "ridge"}, validation__folds=2)
    trained = train(table_dataset(tmp_path / "t.csv", rows, "clone"), recipe, name="table")
    (tmp_path / "theirs.onnx").write_bytes(trained.model)
    wrapped, table_model = wrap(named_by="upper", target=None), trained.load()
    strain = features[0] * rng.lognormal(0, 0.5, (40, WIDTH)).astype(np.float32)
    refused = [
        [model.predict(row).reason_code == "unlike_clone" for row in [own[0], *new]]
        for model, own, new in [
            (wrapped, features, strain),
            (table_model, features[:, edges], strain[:, edges]),
        ]
    ]
    assert refused[0] == refused[1] and any(refused[0])
    assert predict(spectra[0], wrapped).reason_code == "borderline"
