"""What every kind of feature offers, and what it may ask about the training trials."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor, nn

from ..gate import SHORTEST_TRIAL, Trials
from .scalp import Scalp

# A part's prior weight, where a leading one has 1.
MINOR_SHARE = 0.08
_REACTION_SECONDS = 0.5


@dataclass(frozen=True)
class Setting:
    """What the features are planned for.

    Attributes
    ----------
    trials : Trials
    labels : ndarray of int, shape (n_epochs,)
    band : tuple of float
        All that is ever read, in Hz.
    inherited : dict
        For each kind, the arguments of a saved model whose weights are to be carried over.
    """

    trials: Trials
    labels: np.ndarray
    band: tuple[float, float]
    inherited: dict[str, dict[str, Any]] = field(default_factory=dict)

    @property
    def n_channels(self) -> int:
        """The number of channels."""
        return self.trials.data.shape[1]

    @property
    def is_placed(self) -> bool:
        """Whether the electrodes' places are known, and so steady the weights."""
        return Scalp.from_header(self.trials.header) is not None

    @property
    def seconds(self) -> float:
        """A trial's length."""
        return self.trials.data.shape[2] / self.trials.header.sfreq

    @property
    def cue(self) -> float:
        """Seconds from a trial's start to its cue; zero if no usable part follows one."""
        return -self.trials.tmin if 0 < -self.trials.tmin <= self.seconds - SHORTEST_TRIAL else 0.0

    @property
    def task(self) -> tuple[float, float]:
        """The window in which imagery has set in, as shares of the trial."""
        longest = (self.seconds - self.cue) / 4
        delay = np.clip(_REACTION_SECONDS - max(self.trials.tmin, 0), 0, longest)
        return float(self.cue + delay) / self.seconds, 1.0


class Feature(nn.Module):
    """One kind of feature. It is built as ``Kind(spectrum, n_channels, **Kind.plan(setting))``.

    Whatever it learns lives in buffers, and prediction uses only what exports to ONNX.

    Attributes
    ----------
    names : list of str, length n_parts
        Its parts, which the data weigh apart. Parts of two models match by name.
    shares : list of float, length n_parts
        Their prior weights.
    shape : tuple of int
        ``(n_parts, n_rows, n_columns)``, for one trial.
    centre : Tensor, shape (*shape)
        What is subtracted, so that the reference trials have mean zero.
    """

    names: list[str]
    shares: list[float]
    shape: tuple[int, int, int]
    centre: Tensor

    @classmethod
    def plan(cls, setting: Setting) -> dict[str, Any] | None:
        """Give arguments that suit the trials, in types that JSON holds; None if none do."""
        raise NotImplementedError

    def fit(self, spectra: Tensor, mask: Tensor, labels: Tensor) -> None:
        """Learn whatever needs labels, from ``(n_epochs, n_channels, n_freqs)`` spectra."""

    def summarise(self, spectrum: Tensor) -> Tensor:
        """Do the work that no mask changes, on ``(batch, n_channels, n_freqs)``."""
        raise NotImplementedError

    def forward(self, statistic: Tensor, mask: Tensor | None) -> Tensor:
        """Give ``(batch, *shape)`` features; ``mask`` is (batch, n_channels), None if intact."""
        raise NotImplementedError

    def recentre(self, statistic: Tensor, mask: Tensor, weights: Tensor, inertia: float) -> None:
        """Make the weighted mean of these trials the reference, and their mean feature zero.

        ``weights``, shape (batch,), sum to one. ``inertia`` is the share kept of the present
        reference, which steadies an estimate from few trials.
        """
        raise NotImplementedError

    def covariance(self, statistic: Tensor) -> Tensor:
        """Give what :meth:`whitener` whitens on average, shape (batch, n_channels, n_channels)."""
        raise NotImplementedError

    def whitener(self, mask: Tensor | None) -> Tensor:
        """Give the map from the present channels to the whitened cap, for the networks.

        Only a paradigm's first kind is asked. Shape ([batch,] n_channels, n_channels).
        """
        raise NotImplementedError

    def localise(self, features: Tensor, scalp: Scalp) -> Tensor | None:
        """Multiply ``(batch, *shape)`` features by a prior covariance that follows the scalp.

        None if the electrodes' places say nothing about this kind's weights.
        """
        return None

    def sharpen(self, weights: Tensor) -> Tensor:
        """Apply prior knowledge to ``(..., n_classes, *shape)`` weights."""
        return weights

    def find_sources(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Give the sources that ``(n_classes, *shape)`` weights listen to, in any order.

        Returns
        -------
        patterns : Tensor, shape (n_sources, n_channels)
            Forward patterns, of any scale and sign.
        strengths : Tensor, shape (n_sources,)
            About how far each moves the logits.
        """
        raise NotImplementedError

    def restrict(self, weights: Tensor, index: Tensor) -> Tensor:
        """Carry ``(n_classes, *shape)`` weights to a cap whose channels are ``index`` of ours.

        A channel that we lack, marked -1, gets zero weight.
        """
        raise NotImplementedError
