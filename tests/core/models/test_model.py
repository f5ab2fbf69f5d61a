import json

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.models import model as model_module
from maldiwatch.models.file.manifest import FORMAT_KEY, MANIFEST_KEY, seal
from maldiwatch.models.model import Model


def edited(path, edit):
    """The model after `edit(graph, metadata)`, with a checksum that fits."""
    graph = onnx.load(path)
    metadata = {entry.key: entry.value for entry in graph.metadata_props}
    edit(graph, metadata)
    onnx.helper.set_model_props(graph, metadata)
    return seal(graph.SerializeToString())


@given(st.floats(0, 1, exclude_max=True), st.integers(0, 7), st.booleans())
def test_any_flipped_bit_or_cut_is_refused(table_model, share, bit, cut):
    data = bytearray(table_model.read_bytes())
    at = int(share * len(data))
    data[at] ^= 1 << bit
    with pytest.raises(Refusal, match=r"damaged|cut short"):
        Model.from_bytes(bytes(data[:at] if cut else data))


def test_another_programs_onnx_is_refused_by_name(table_model, tmp_path):
    graph = onnx.load(table_model)
    del graph.metadata_props[:]
    onnx.save(graph, tmp_path / "theirs.onnx")
    with pytest.raises(Refusal, match=r"theirs\.onnx: not a maldiwatch model"):
        Model.load(tmp_path / "theirs.onnx")
    with pytest.raises(UsageError, match="no such model file"):
        Model.load(tmp_path / "absent.onnx")


def other_slope(graph, _):
    (slope,) = (tensor for tensor in graph.graph.initializer if tensor.name == "slope")
    slope.CopyFrom(onnx.numpy_helper.from_array(np.float32(-1), "slope"))


def weights_elsewhere(graph, _):
    onnx.external_data_helper.set_external_data(graph.graph.initializer[0], "weights.bin")


def one_column_fewer(_, metadata):
    manifest = json.loads(metadata[MANIFEST_KEY])
    metadata[MANIFEST_KEY] = json.dumps(manifest | {"columns": manifest["columns"][1:]})


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (other_slope, "does not give the probabilities that it was saved with"),
        (weights_elsewhere, "refers to another file"),
        (one_column_fewer, "its parts differ in size"),
        (lambda graph, _: graph.graph.node.pop(0), "onnxruntime cannot load"),
        (lambda _, metadata: metadata.update({MANIFEST_KEY: "[]"}), "metadata are wrong"),
        (lambda _, metadata: metadata.update({FORMAT_KEY: "3"}), "newer maldiwatch"),
    ],
)
def test_a_right_checksum_is_not_enough(table_model, edit, cause):
    with pytest.raises(Refusal, match=cause):
        Model.from_bytes(edited(table_model, edit))


def test_an_oversized_file_is_refused(table_model, monkeypatch):
    monkeypatch.setattr(model_module, "MAX_BYTES", 1000)
    with pytest.raises(Refusal, match="larger than the limit"):
        Model.load(table_model)
