"""Start ONNX Runtime."""

import os
from typing import Any


def runtime() -> Any:
    """ONNX Runtime, which sends telemetry unless it is told not to before it is imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime


def session(graph: bytes) -> Any:
    onnxruntime = runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # tiles are the unit of parallel work
    options.enable_mem_pattern = False  # or each new tile shape would reserve memory of its own
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
