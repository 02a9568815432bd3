"""Re-centre each trial of a session on those before it.

Most drift only adds an offset to the scores, which is subtracted. A large change, such as another
cap or gain, distorts the features too, so then the channels are first remixed to the calibration's
covariance. A remix would also remove what a run of one class has in common, so it serves only
while the drift is large, and only for trials that it brings nearer to the calibration.
"""

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from .doubts import FAR_TRUST, TRUST_PACE
from .drift import Drift, RunningCovariance
from .module import DecodingModule
from .offset import OffsetTracker
from .short_trials import WHOLE, Shortness

_LARGE_DRIFT = 0.4
# A remix makes any trial look familiar, a stranger's too. So its probabilities keep this share
# until the scores show that the classes are still apart.
_LEAST_KEPT = 0.4
# The covariance still learns at this pace during a run, which may be a lasting change.
_PACE_IN_RUNS = 0.1


class _Frame:
    """What is known about the trials, either as recorded or as remixed."""

    def __init__(self, module: DecodingModule) -> None:
        counts = module.sums.counts.numpy() + 1.0
        self.drift = Drift(module.sums.means.numpy(), module.baseline.scales.numpy())
        self.tracker = OffsetTracker(counts / counts.sum())


class Recentring:
    """A session's state, around a fitted module that it leaves unchanged."""

    def __init__(self, module: DecodingModule) -> None:
        self.module, self._recorded, self._remixed = module, _Frame(module), _Frame(module)
        colour = np.linalg.inv(module.features.whitener(None).double().numpy())
        self._covariance = RunningCovariance(colour @ colour.T)
        # In format 1, a user's backbone came without a reference to remix to.
        self._may_remix = module.linear is not None or module.baseline.sizes is not None
        self._is_far, self._trust = False, 1.0

    @torch.inference_mode()
    def decode(
        self, x: Tensor, present: np.ndarray, learn: bool, shortness: Shortness = WHOLE
    ) -> tuple[np.ndarray, float, float]:
        """Decode one trial, then ``learn`` from it.

        Parameters
        ----------
        x : Tensor, shape (1, n_channels, n_times)
        present : ndarray of bool, shape (n_channels,)
        learn : bool
        shortness : Shortness

        Returns
        -------
        probabilities : ndarray, shape (n_classes,)
        distance, trust : float
        """
        module, features = self.module, self.module.features
        mask = None if present.all() else torch.tensor(present[None], dtype=torch.float32)

        def ask(samples: Tensor) -> dict[str, Tensor]:
            return module(samples, mask, explain=True, shortness=shortness)[1]

        frame = self._recorded
        if self._is_far:
            statistics = features.summarise(features.spectrum(x))
            recorded = {"statistic": statistics[0], "features": features(statistics, mask)}
            recorded["trust"] = module.baseline(recorded["features"], mask, shortness.inflation)[1]
            outputs = ask(torch.from_numpy(self._covariance.remix(present)).float() @ x)
            if outputs["features"].norm() < recorded["features"].norm():
                frame = self._remixed
            else:
                outputs = ask(x)
        else:
            outputs = recorded = ask(x)

        logits = np.log(outputs["undoubted"][0].double().numpy().clip(1e-37))
        probabilities = softmax(logits - frame.tracker.offset)
        trust = float(outputs["trust"])
        kept = trust * shortness.trust
        if frame is self._remixed:
            kept *= _LEAST_KEPT + (1 - _LEAST_KEPT) * frame.tracker.parting
        probabilities += (1 - kept) * (1 / len(logits) - probabilities)
        if learn:
            self._learn(frame, recorded, outputs, logits - module.log_prior.numpy(), present)
        return probabilities, float(outputs["distance"]), trust

    def _learn(
        self,
        frame: _Frame,
        recorded: dict[str, Tensor],
        outputs: dict[str, Tensor],
        scores: np.ndarray,
        present: np.ndarray,
    ) -> None:
        covariance = self.module.features.kinds[0].covariance(recorded["statistic"])[0].numpy()
        weight = max(_PACE_IN_RUNS, frame.tracker.mixing)
        if not self._covariance.add(covariance, present, weight):
            return
        self._recorded.drift.add(recorded["features"][0].numpy())
        if frame is self._remixed:
            frame.drift.add(outputs["features"][0].numpy())
        frame.tracker.add(scores, frame.drift.size)
        # Waveforms keep their mean when the channels change, and show it by their size alone.
        self._trust += TRUST_PACE * (float(recorded["trust"]) - self._trust)
        was_far, has_moved = self._is_far, self._recorded.drift.size > _LARGE_DRIFT
        self._is_far = self._may_remix and (has_moved or self._trust < FAR_TRUST)
        if self._is_far and not was_far:
            self._covariance.hurry()
