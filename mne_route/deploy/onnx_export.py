"""Write a fitted model as one ONNX file."""

import gc
import json
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
import torch

from .. import __version__
from ..gate import Layout
from ..model_files.files import check_destination, write_whole
from .graph import Graph
from .steps import check_steps, find_input_layout

try:
    import onnxscript.optimizer
    from onnx import ModelProto, helper, numpy_helper

    from .inverse import write_inverse
except ImportError as error:
    raise ImportError(
        'Exporting needs the ONNX extra: pip install ".[onnx]" in the clone.'
    ) from error

_OPSET = 18
# The window's length is fixed, and the denoiser's share of the graph grows with it.
MAX_SECONDS = 60.0
_MIN_QUANTISED, _MAX_RUN = 1024, 64


def export_onnx(model: Any, path: str | os.PathLike[str], *, int8: bool = False) -> None:
    """Write a model, with its preprocessing, as a file that onnxruntime can run without torch.

    The inputs are ``eeg``, float32 of shape ``(batch, n_channels, n_times)``, and ``mask``, bool
    of shape ``(batch, n_channels)``. The output is ``probabilities`` or, from a denoiser,
    ``cleaned``. The file's metadata name the channels, rate, window and classes, as JSON.

    Parameters
    ----------
    model : classifier | BandRouteDenoiser | Pipeline
        Fitted. A pipeline may hold denoisers, ``EpochsToArray`` and ``ChannelDropout`` before
        its last step. Each trial is decoded alone, as by ``predict_proba``.
    path : path-like
        An existing file is replaced only once the new one is complete.
    int8 : bool
        Store the learned weights in eight bits. The file is smaller, but no faster.
    """
    path, steps = check_destination(path), check_steps(model)
    layout = find_input_layout(steps)
    if layout.n_times > MAX_SECONDS * layout.header.sfreq + 1:
        raise ValueError(
            f"An exported window holds at most {MAX_SECONDS:g} s, but this model's has "
            f"{layout.n_times / layout.header.sfreq:.4g} s. Fit on shorter trials."
        )
    graph = deepcopy(Graph(steps, layout)).cpu().eval().requires_grad_(False)
    with _quiet(), _uncollected():
        proto = _trace(graph, layout)
        if int8:
            _quantise(proto, graph)
        # onnxruntime does the rest of the optimiser's work as it loads, and far faster.
        onnxscript.optimizer.fold_constants(proto)
        onnxscript.optimizer.remove_unused_nodes(proto)
    _strip(proto)
    helper.set_model_props(proto, _describe(steps[-1], layout, graph.layout))
    write_whole(path, proto.SerializeToString())


@contextmanager
def _quiet() -> Iterator[None]:
    """Hold back the exporter's remarks on its own internals."""
    loggers = [logging.getLogger(name) for name in ("torch.onnx", "onnxscript")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


@contextmanager
def _uncollected() -> Iterator[None]:
    """Pause the garbage collector, whose searches would take half of the exporter's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _trace(graph: Graph, layout: Layout) -> ModelProto:
    # A batch of one would be taken for a fixed size.
    eeg = torch.ones(3, len(layout.header.ch_names), layout.n_times)
    program = torch.onnx.export(
        graph,
        (eeg, eeg[..., 0] > 0),
        input_names=["eeg", "mask"],
        output_names=["probabilities" if graph.classifies else "cleaned"],
        dynamic_shapes=[{0: torch.export.Dim("batch")}] * 2,
        opset_version=_OPSET,
        custom_translation_table={torch.ops.mne_route.invert_correlation.default: write_inverse},
        optimize=False,
        verbose=False,
    )
    assert program is not None
    return program.model_proto


def _quantise(proto: ModelProto, graph: Graph) -> None:
    """Store each learned matrix as integers, with a scale for each short run of weights.

    Activations stay in floating point. Scaling them, as onnxruntime's ``quantize_dynamic`` does,
    is no faster here and makes a trial's result depend on the rest of its batch.
    """
    learned = {name for name, _ in graph.named_parameters()}
    learned |= {name for name, _ in graph.named_buffers() if name.endswith("linear.weight")}
    for tensor in list(proto.graph.initializer):
        name, weights = tensor.name, numpy_helper.to_array(tensor)
        if name not in learned or weights.size < _MIN_QUANTISED:
            continue
        length = max(n for n in range(1, _MAX_RUN + 1) if weights.size % n == 0)
        runs = weights.reshape(-1, length)
        scale = np.where(runs.any(1), abs(runs).max(1) / 127, 1).astype(np.float32)
        stored = {
            f"{name}.int8": np.round(runs / scale[:, None]).astype(np.int8),
            f"{name}.scale": scale,
            f"{name}.shape": np.array(weights.shape, np.int64),
        }
        proto.graph.initializer.remove(tensor)
        proto.graph.initializer.extend(numpy_helper.from_array(v, k) for k, v in stored.items())
        (*inputs, shape), restored = stored, f"{name}.runs"
        proto.graph.node.insert(0, helper.make_node("DequantizeLinear", inputs, [restored], axis=0))
        proto.graph.node.insert(1, helper.make_node("Reshape", [restored, shape], [name]))


def _strip(proto: ModelProto) -> None:
    """Drop the exporter's notes, which double the size and hold this computer's paths."""
    graph = proto.graph
    for item in (graph, *graph.node, *graph.initializer, *graph.input, *graph.output):
        item.ClearField("metadata_props")
    graph.ClearField("value_info")


def _describe(last: Any, given: Layout, output: Layout) -> dict[str, str]:
    facts = {
        "ch_names": given.header.ch_names,
        "sfreq": given.header.sfreq,
        "tmin": given.tmin,
        "n_times": given.n_times,
        "amplitude": given.levels.amplitude,
        "average_reference": given.levels.is_averaged,
        "mne_route_version": __version__,
    }
    if hasattr(last, "classes_"):
        facts |= {"classes": last.classes_.tolist(), "band": last.band_}
    else:
        facts["output_ch_names"] = output.header.ch_names
    return {name: json.dumps(value, default=str) for name, value in facts.items()}
