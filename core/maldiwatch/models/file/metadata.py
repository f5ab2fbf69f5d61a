"""Parts a model file's metadata from its graph, since onnxruntime would keep copies for good."""

import functools
from typing import Any

from maldiwatch.errors import Refusal

# The one field of onnx.proto that is needed. The onnx package takes 0.4 s to import.
_SCHEMA = """
name: "maldiwatch/metadata.proto"
message_type {
  name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING }
  field { name: "value" number: 2 type: TYPE_STRING }
}
message_type {
  name: "Model"
  field { name: "metadata_props" number: 14 label: LABEL_REPEATED type_name: "Entry" }
}
"""


def split_metadata(file: bytes) -> tuple[bytes, dict[str, str]]:
    from google.protobuf.message import DecodeError

    try:
        model = _model_type().FromString(file)
    except DecodeError as error:
        raise Refusal("model", f"the model is not valid ONNX: {error}") from None
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    model.ClearField("metadata_props")
    return model.SerializeToString(), metadata


@functools.cache
def _model_type() -> Any:
    from google.protobuf import descriptor_pb2, message_factory, text_format

    schema = text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto())
    return message_factory.GetMessages([schema])["Model"]
