"""Runs a model's graph in onnxruntime: on one thread, and with no way out of its own file."""

import os
import re

import numpy as np
from numpy.typing import NDArray

from maldiwatch.errors import Refusal

INPUT, OUTPUT = "features", "probabilities"
BATCH = 256

# As protobuf writes them: a tensor kept in another file, and the operator that may never end.
_FORBIDDEN = re.compile(rb"location(?<=[\x00\x08]location)"), re.compile(rb"\x22\x04Loop")


class Runtime:
    def __init__(self, graph: bytes) -> None:
        if any(pattern.search(graph) for pattern in _FORBIDDEN):
            raise Refusal("model", "the model's graph has a loop or refers to another file")
        # It reports to Microsoft unless this is set before the import.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            self._session = onnxruntime.InferenceSession(
                graph, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        except Exception as error:  # its errors share no class of their own
            raise Refusal("model", f"onnxruntime cannot load the model: {error}") from None
        # A wrapped graph takes one row at a time.
        self._batch = 1 if any(i.shape[:1] == [1] for i in self._session.get_inputs()) else BATCH

    def probabilities(self, matrix: NDArray[np.float32]) -> NDArray[np.float32]:
        if len(matrix) > (size := self._batch):
            starts = range(0, len(matrix), size)
            return np.concatenate([self.probabilities(matrix[at : at + size]) for at in starts])
        try:
            answer: NDArray[np.float32] = self._session.run([OUTPUT], {INPUT: matrix})[0]
        except Exception as error:
            raise Refusal("model", f"the model's graph failed: {error}") from None
        return answer
