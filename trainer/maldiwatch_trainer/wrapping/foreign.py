"""Another program's ONNX classifier, given the input and the output of a maldiwatch model."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, compose, helper, numpy_helper

from maldiwatch.errors import Refusal, UsageError
from maldiwatch.models.file.manifest import NOT_ONNX
from maldiwatch.models.file.runtime import INPUT, OUTPUT, Runtime
from maldiwatch.models.model import TOLERANCE, check_size
from maldiwatch_trainer.datasets.examples import Indices, Matrix
from maldiwatch_trainer.export.graphs import IR_VERSION, OPSET

FLOATS = TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16
SCORES = "scores"
RESHAPING = "Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze"
_PREFIX = "wrapped/"

Outputs = Literal["probabilities", "logits"]


def read_onnx(path: Path) -> ModelProto:
    """With any weights that lie beside it. It is parsed as protobuf, so no pickle can run."""
    try:
        check_size(path.stat().st_size)
        model = onnx.load(path, "protobuf")
    except DecodeError:
        raise Refusal("model", f"it is cut short, or {NOT_ONNX}") from None
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise Refusal("unreadable", f"it or its file of weights cannot be read: {error}") from None
    if not model.graph.node:
        raise Refusal("model", f"it is empty, or {NOT_ONNX}")
    return model


@dataclass(frozen=True, eq=False)
class Classifier:
    model: ModelProto
    """It takes one row of a recipe's features, and its graph holds a row of `SCORES`."""
    labels: tuple[str, ...]
    """Of the scores, if the file has them."""
    ends_in_sigmoid: bool

    @classmethod
    def of(
        cls, original: ModelProto, columns: Indices, width: int, output: str | None, *, binary: bool
    ) -> Self:
        """It is fed these `columns` of `width` features, which are `binary` if only 0 or 1."""
        model = ModelProto()
        model.ir_version = max(original.ir_version, IR_VERSION)
        model.opset_import.extend(original.opset_import)
        if all(opset.domain not in ("", "ai.onnx") for opset in model.opset_import):
            model.opset_import.append(helper.make_opsetid("", OPSET))
        model.functions.extend(original.functions)
        given = _input(original.graph, binary=binary)
        scores = _scores(original.graph, output)
        graph = compose.add_prefix_graph(original.graph, _PREFIX)
        # onnxruntime would hand a ZipMap's dictionaries to Python. Its input has the same numbers.
        theirs = [node for node in graph.node if node.op_type != "ZipMap"]
        for node in theirs:
            # PyTorch notes each node's source line, and with it the author's folders.
            node.ClearField("metadata_props")
            node.ClearField("doc_string")
        model.graph.name = "maldiwatch"
        model.graph.input.append(helper.make_tensor_value_info(INPUT, FLOATS[0], [1, width]))
        model.graph.initializer.extend(graph.initializer)
        _feed(model, given, columns, theirs, _PREFIX + scores)
        return cls(
            model, _class_labels(original.graph), _last_step(original.graph, scores) == "Sigmoid"
        )

    def scores(self, matrix: Matrix) -> Matrix:
        model = self._ending([helper.make_node("Identity", [SCORES], [OUTPUT])], {})
        scores = Runtime(model.SerializeToString()).probabilities(matrix)
        if not np.isfinite(scores).all():
            raise Refusal("model", "it gives NaN or infinity for some of these spectra")
        return scores

    def outputs(self, scores: Matrix, stated: Outputs | None) -> Outputs:
        """What the scores are. It must be stated unless they or the graph show it."""
        shares = bool(((scores >= -TOLERANCE) & (scores <= 1 + TOLERANCE)).all())
        seen = f"its scores for these spectra run from {scores.min():.3g} to {scores.max():.3g}"
        if scores.shape[1] > 1:
            shares = shares and _sum_to_one(scores)
            seen += " and do not add up to 1"
            if self.ends_in_sigmoid and not shares:
                raise Refusal("model", "it has a sigmoid for each of several targets: export one")
        if shares and (scores.shape[1] > 1 or self.ends_in_sigmoid):
            if stated == "logits":
                raise UsageError("it gives probabilities, not logits: leave out --outputs")
            return "probabilities"
        if any(node.op_type == "SVMClassifier" for node in self.model.graph.node):
            # Its margins are in another order than its classes.
            raise Refusal("model", "it gives an SVM's margins: train it to give probabilities")
        if stated == "probabilities" and not shares:
            raise UsageError(f"it gives no probabilities: {seen}")
        if stated is None and scores.shape[1] > 1 and _sum_to_one(np.exp(scores.clip(max=1))):
            return "logits"  # The softmax of log probabilities is those probabilities.
        if stated is None:
            choice = "probabilities or --outputs logits" if shares else "logits, if they are such"
            raise UsageError(f"{seen}: give --outputs {choice}")
        return stated

    def graph(self, outputs: Outputs, count: int, classes: NDArray[np.bool_]) -> ModelProto:
        """From `count` scores. `classes` has a row for each label, and a column for each class."""
        activation = "Sigmoid" if count == 1 else "Softmax"
        first = helper.make_node(
            activation if outputs == "logits" else "Identity", [SCORES], ["shares"]
        )
        # A single score is the second label's probability, and the first label has the rest.
        weights = classes.astype(np.float32)
        rest = weights[:1] if count == 1 else np.zeros_like(weights[:1])
        weights = weights[1:] - rest if count == 1 else weights
        steps = [
            first,
            helper.make_node("MatMul", ["shares", "weights"], ["summed"]),
            helper.make_node("Add", ["summed", "rest"], ["total"]),
            helper.make_node("Relu", ["total"], [OUTPUT]),  # Rounding can leave -1e-8.
        ]
        return self._ending(steps, {"weights": weights, "rest": rest})

    def _ending(
        self, steps: Sequence[NodeProto], constants: Mapping[str, NDArray[Any]]
    ) -> ModelProto:
        model = copy.deepcopy(self.model)
        _extend(model, steps, constants)
        model.graph.output.append(helper.make_tensor_value_info(OUTPUT, FLOATS[0], [1, None]))
        return model


def _sum_to_one(shares: Matrix) -> bool:
    return bool((abs(shares.sum(axis=1) - 1) <= TOLERANCE).all())


def _extend(
    model: ModelProto, steps: Sequence[NodeProto], constants: Mapping[str, NDArray[Any]]
) -> None:
    model.graph.node.extend(steps)
    model.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in constants.items())


def _feed(
    model: ModelProto,
    given: ValueInfoProto,
    columns: Indices,
    theirs: Sequence[NodeProto],
    scores: str,
) -> None:
    """A graph with a fixed batch size gets so many copies of the row."""
    shape = _shape(given, len(columns))
    batch = math.prod(shape) // len(columns)
    steps = [
        helper.make_node("Gather", [INPUT, "columns"], ["chosen"], axis=1),
        helper.make_node("Tile", ["chosen", "copies"], ["batch"]),
        helper.make_node("Reshape", ["batch", "shape"], ["shaped"]),
        helper.make_node(
            "Cast", ["shaped"], [_PREFIX + given.name], to=given.type.tensor_type.elem_type
        ),
        *theirs,
        helper.make_node("Cast", [scores], ["floats"], to=TensorProto.FLOAT),
        helper.make_node("Reshape", ["floats", "by_row"], ["rows"]),
        helper.make_node("Gather", ["rows", "first"], [SCORES], axis=0),
    ]
    sizes = {"copies": [batch, 1], "shape": shape, "by_row": [batch, -1], "first": [0]}
    constants = {name: np.array(values, np.int64) for name, values in sizes.items()}
    _extend(model, steps, constants | {"columns": columns.astype(np.int64)})


def _input(graph: onnx.GraphProto, *, binary: bool) -> ValueInfoProto:
    weights = {tensor.name for tensor in graph.initializer}
    inputs: list[ValueInfoProto] = [each for each in graph.input if each.name not in weights]
    if len(inputs) != 1:
        raise Refusal(
            "model",
            f"it has {len(inputs)} inputs: export it with one, a matrix of features "
            "(from scikit-learn, with an array as the example, not a DataFrame)",
        )
    kind = inputs[0].type.tensor_type.elem_type
    if kind not in FLOATS and not binary:
        name = TensorProto.DataType.Name(kind).lower()
        raise Refusal("model", f"it takes {name} values, and the recipe's features are fractions")
    return inputs[0]


def _shape(given: ValueInfoProto, width: int) -> list[int]:
    """Its input's shape for the smallest batch. Every axis but the features' has length 1."""
    sizes = [max(axis.dim_value, 0) for axis in given.type.tensor_type.shape.dim] or [0, 0]
    batch, row = ([sizes[0] or 1], sizes[1:]) if len(sizes) > 1 else ([], sizes)
    if row.count(0) == 1 and width not in row:
        row = [size or width for size in row]
    row = [size or 1 for size in row]
    if max(row) != width or math.prod(row) != width:
        raise UsageError(
            f"it takes {' by '.join(f'{size:,}' for size in row if size > 1) or 1} features, and "
            f"is given {width:,}: give the --recipe, and any --columns, that it was trained with"
        )
    return batch + row


def _scores(graph: onnx.GraphProto, wanted: str | None) -> str:
    """The name of the tensor that holds a score for each class."""
    found = {o.name: o.name for o in graph.output if o.type.tensor_type.elem_type in FLOATS}
    found |= {node.output[0]: node.input[0] for node in graph.node if node.op_type == "ZipMap"}
    if not found:
        raise Refusal("model", "it gives labels alone: export it with its probabilities")
    if wanted in found:
        return str(found[wanted])
    if wanted or len(found) > 1:
        raise UsageError(f"say which output holds its scores with --output: {', '.join(found)}")
    return str(found.popitem()[1])


def _last_step(graph: onnx.GraphProto, tensor: str) -> str | None:
    makers = {name: node for node in graph.node for name in node.output}
    while (node := makers.pop(tensor, None)) is not None and node.op_type in RESHAPING:
        tensor = node.input[0]
    return None if node is None else str(node.op_type)


def _class_labels(graph: onnx.GraphProto) -> tuple[str, ...]:
    """skl2onnx looks them up in a tensor. ONNX's own classifiers and ZipMap have an attribute."""
    listed = [
        helper.get_attribute_value(attribute)
        for node in reversed(graph.node)
        for attribute in node.attribute
        if attribute.name.startswith("classlabels_")
    ]
    looked_up = [numpy_helper.to_array(t).ravel() for t in graph.initializer if t.name == "classes"]
    labels = next(filter(len, [*looked_up, *listed]), ())
    return tuple(each.decode() if isinstance(each, bytes) else str(each) for each in labels)
