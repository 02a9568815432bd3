"""A fitted estimator or pipeline as one torch module, from raw samples to its result."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ..decoding.base import GatedClassifier
from ..denoising import BandRouteDenoiser
from ..gate import Layout
from ..gate.names import locate
from ..preprocessing import ChannelDropout, EpochsToArray
from .faults import find_present, find_railed
from .real_arithmetic import RealArithmetic

_MAX_MATRIX = 2**25


class Graph(nn.Module):
    """Map samples ``(batch, n_channels, n_times)`` and a boolean mask to a model's result.

    Parameters
    ----------
    steps : list of estimator
        Fitted: any denoisers and ``EpochsToArray``, then at most one classifier.
    layout : Layout
        Of the input.
    """

    def __init__(self, steps: list[Any], layout: Layout) -> None:
        super().__init__()
        steps = [s for s in steps if not (isinstance(s, ChannelDropout) and s.training_only)]
        if not steps or not isinstance(steps[-1], BandRouteDenoiser | GatedClassifier):
            raise _refuse(steps[-1] if steps else ChannelDropout())
        self.classifies = isinstance(steps[-1], GatedClassifier)
        self.screened = layout.header if layout.screens else None
        self.stages = nn.ModuleList()
        for step in steps:
            self.stages.append(stage := Stage(step, layout))
            layout = stage.layout
        self.layout = layout

    def forward(self, eeg: Tensor, mask: Tensor) -> Tensor:
        """Run the stages in turn."""
        mask = find_present(eeg, mask)
        if self.screened is not None:
            compared = mask & torch.tensor([kind == "eeg" for kind in self.screened.ch_types])
            mask = mask & ~find_railed(_level(eeg, mask), compared, self.screened.sfreq)
        for stage in self.stages:
            eeg, mask = stage(eeg, mask)
        return torch.where(mask.any(1, keepdim=True), eeg, torch.nan) if self.classifies else eeg


class Stage(nn.Module):
    """One step: its choice of channels, then its filter or network.

    Attributes
    ----------
    layout : Layout
        Of the output.
    """

    rows: Tensor
    matrix: Tensor

    def __init__(self, step: Any, given: Layout) -> None:
        super().__init__()
        if not isinstance(step, EpochsToArray | BandRouteDenoiser | GatedClassifier):
            raise _refuse(step)
        header = step.layout_.header
        self.register_buffer("rows", torch.tensor(locate(header.ch_names, given.header.ch_names)))
        self.picks = header.ch_names != given.header.ch_names
        self.layout = replace(given, header=header)
        if isinstance(step, BandRouteDenoiser):
            self.network, self.run = step.get_network(header.sfreq), self._denoise
            return
        if isinstance(step, GatedClassifier):
            _check_matrix(given.n_times, 2 * len(step.module_.features.spectrum.freqs))
            self.network, self.run, self.layout = step.module_, self._classify, step.layout_
        else:
            if step.decimate:
                raise ValueError("Cannot export EpochsToArray(decimate=True). Fit without it.")
            filters = bool(step.l_freq) or step.h_freq is not None
            _check_matrix(given.n_times, count := given.n_times if filters else 1)
            # Filtering and cropping are linear, so their response to impulses is their matrix.
            impulses = np.eye(count, given.n_times)
            response, tmin = step.filter_and_crop(impulses, given.tmin)
            self.register_buffer("matrix", torch.tensor(response).float())
            self.layout = replace(self.layout, tmin=tmin, n_times=response.shape[1])
            self.run = self._filter if filters else self._crop
        start = round((self.layout.tmin - given.tmin) * header.sfreq)
        self.window = slice(start, start + self.layout.n_times)

    def forward(self, x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Give the step's output, and the mask of its channels."""
        if self.picks:
            x, mask = x[:, self.rows], mask[:, self.rows]
        return self.run(x, mask), mask

    def _crop(self, x: Tensor, mask: Tensor) -> Tensor:
        return x[..., self.window]

    def _filter(self, x: Tensor, mask: Tensor) -> Tensor:
        return _level(x, mask) @ self.matrix

    def _denoise(self, x: Tensor, mask: Tensor) -> Tensor:
        return self.network(x, mask)

    def _classify(self, x: Tensor, mask: Tensor) -> Tensor:
        with RealArithmetic():
            return self.network(_level(x[..., self.window], mask), mask.float())


def _check_matrix(n_rows: int, n_columns: int) -> None:
    if n_rows * n_columns > _MAX_MATRIX:
        raise ValueError(
            f"In the file, this model's filter would be a {n_rows:,} by {n_columns:,} matrix; the "
            f"limit is {_MAX_MATRIX:,} numbers. Fit on shorter or resampled trials."
        )


def _level(x: Tensor, mask: Tensor) -> Tensor:
    """Remove offsets, and zero the missing channels."""
    return torch.where(mask[..., None], x - x[..., :1], 0.0)


def _refuse(step: Any) -> TypeError:
    return TypeError(
        f"{type(step).__name__} cannot be exported here. An ONNX file holds a BandRouteDenoiser, "
        "one of mne_route's classifiers, or a pipeline that ends in one and has only denoisers, "
        "EpochsToArray and training-only ChannelDropout before it. Export those steps alone, as "
        "in model[1:], and pass missing channels in the mask."
    )
