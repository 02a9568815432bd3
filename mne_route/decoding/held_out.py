"""Ask a half-trained model about the training trials that it has not seen."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..linear.confidence import log_likelihood
from ..linear.fit import LinearFit
from ..linear.validation import draw_masks, repeat_or_thin
from .base import Calibration
from .module import DecodingModule, combine

_N_SCORES, _CHUNK_TRIALS = 120, 64
# The prior on the network's weight counts for this many observations of it.
_FIRMNESS = 8.0
# Two models that err apart may be surer together than their mean is.
_LOG_SCALE_MEAN, _LOG_SCALE_WIDTH = 0.3, 0.15


@dataclass(frozen=True)
class HeldOut:
    """The training trials that the network has not learnt from.

    Attributes
    ----------
    module : DecodingModule
    data : Calibration
    spectra : Tensor, shape (n_crops, n_epochs, n_channels, n_freqs)
    rows : Tensor of int, shape (n_held_out,)
    """

    module: DecodingModule
    data: Calibration
    spectra: Tensor
    rows: Tensor

    def draw(self, rate: float | None) -> tuple[Tensor, Tensor]:
        """Give rows, and masks for them at a missing rate; None is any rate."""
        generator = self.data.generator
        rows = repeat_or_thin(self.rows, _N_SCORES, generator)
        rows = rows.unique() if rate == 0 else rows
        return rows, draw_masks(self.data.trials.mask[rows], generator, rate)

    def ask_network(self, rows: Tensor, mask: Tensor) -> dict[str, Tensor]:
        """Give the network's ``"raw"`` and calibrated ``"scores"``, and any ``"shares"``."""
        chunks = zip(rows.split(_CHUNK_TRIALS), mask.split(_CHUNK_TRIALS), strict=True)
        parts = [self.module(self.spectra[0, chunk], gaps)[1] for chunk, gaps in chunks]
        names = parts[0].keys() & {"raw", "scores", "shares"}
        return {name: torch.cat([part[name] for part in parts]) for name in names}

    def weigh_network(
        self, linear: LinearFit, expected: float
    ) -> tuple[tuple[float, float], float]:
        """Find the factors on the linear model's logits and on the network's.

        The network's share and the overall scale are posterior means. The prior on the share is
        a beta distribution around ``expected``, so a few lucky trials cannot decide it.

        Returns
        -------
        blend : tuple of float
        weight : float
            The network's share in the spread of intact trials' logits.
        """
        assert self.module.linear is not None
        draws = [self.draw(0.0), self.draw(None)]
        shares = ((torch.arange(40) + 0.5) / 40).square()
        log_scales = torch.linspace(-0.4, 0.8, 13)
        share, log_scale = torch.cartesian_prod(shares, log_scales).T
        blend = (torch.stack([1 - share, share]) * log_scale.exp())[..., None, None, None]
        targets = self.data.targets
        # The grid is denser near zero, hence the half.
        log_posterior = (_FIRMNESS * expected - 0.5) * share.log()
        log_posterior += (_FIRMNESS * (1 - expected) - 1) * (1 - share).log()
        gain = _LOG_SCALE_MEAN * 4 * share * (1 - share)
        log_posterior -= 0.5 * ((log_scale - gain) / _LOG_SCALE_WIDTH) ** 2
        spreads = []
        for rows, mask in draws:
            scores = self.data.trials.encode(rows, mask) @ linear.weight_without_spared.T
            logits = (scores * self.module.linear.confidence(mask))[:, None]
            outputs = self.ask_network(rows, mask)
            spreads.append([float(part.std(-1).mean()) for part in (logits, outputs["scores"])])
            proba = combine(logits, outputs, blend, targets.log_prior)[0]
            log_proba = proba.clamp_min(1e-12).log().permute(1, 2, 0)
            log_posterior += log_likelihood(log_proba, targets, rows) / len(draws)
        posterior = log_posterior.softmax(0)
        mean_share, scale = float(posterior @ share), float((posterior @ log_scale).exp())
        factors = (1 - mean_share) * scale, mean_share * scale
        says = [factor * spread for factor, spread in zip(factors, spreads[0], strict=True)]
        return factors, says[1] / max(sum(says), 1e-12)
