"""Writes an ONNX graph one operator at a time."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

_RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own fused operators


class Graph:
    """A model with one input, `TOKENS`. A value is the name of an operator's output, or else a constant."""

    TOKENS = "input_ids"

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def op(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def fused(self, kind: str, *inputs: str | ArrayLike, **attributes: Any) -> str:
        return self.op(kind, *inputs, domain=_RUNTIME_DOMAIN, **attributes)

    def save(self, output: str, path: Path) -> None:
        """The weights go in a file beside the graph, from which ONNX Runtime maps them without copying."""
        given = helper.make_tensor_value_info(self.TOKENS, TensorProto.INT64, [1, "tokens"])
        states = helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, "states", "width"])
        graph = helper.make_graph(self._nodes, path.stem, [given], [states], self._constants)
        operators = [helper.make_opsetid("", 20), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        model = helper.make_model(graph, ir_version=9, opset_imports=operators)
        onnx.save(model, path, save_as_external_data=True, location=f"{path.name}_data")
        shutil.copymode(path, f"{path}_data")  # onnx leaves it readable by its owner alone

    def _constant(self, value: ArrayLike) -> str:
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(self._constants)}"))
        return self._constants[-1].name
