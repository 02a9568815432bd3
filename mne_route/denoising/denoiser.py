"""The denoiser as a scikit-learn step and as a function of MNE objects."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from numbers import Integral, Real
from os import PathLike
from typing import Any, Self

import mne
import numpy as np
import torch

from ..gate import Trials
from ..nn.bandroute import BANDS, BandRouteNet, denoising_loss
from ..preprocessing.base import GatedTransformer
from ..training import Batch, initialise, make_generator, resolve_device, train
from .instances import LoadedCopy
from .running import batches_of_trials, check_length, check_rate, clean_in_order
from .weights import DEFAULT, configure, read_weights

_ARTIFACTS = ("ocular", "muscular")
_LOSS_WEIGHTS = ("time_weight", "spectral_weight", "artifact_weight", "rhythm_weight")


class BandRouteDenoiser(GatedTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Remove eye and muscle activity from EEG, and leave calm data as they are.

    It works at once, from shipped weights, on any number of channels and with no montage. Units
    and offsets are kept, and a trial's result does not depend on the other trials.

    Parameters
    ----------
    pretrained : str | path-like | None
        A shipped model's name, or a file from :func:`mne_route.save` or from pretraining. None
        starts from random weights, and needs ``fit(X, clean=...)``.
    strength : float
        The share of the estimated artifact to subtract, from 0 to 1.
    artifacts : str | sequence of str
        ``"ocular"`` cleans below 13 Hz, and ``"muscular"`` above.
    picks : str | slice | list | None
        Channel types, names or indices. None takes the EEG channels.
    sfreq : float | None
        The sampling rate of plain arrays, in Hz.
    info : mne.Info | None
        Describes plain arrays, in place of ``sfreq``.
    n_passes, batch_size : int
        Passes over the pairs, and trials in a batch, when ``fit`` is given ``clean``.
    lr : float
        AdamW's initial learning rate, which decays along a cosine.
    time_weight, spectral_weight, artifact_weight, rhythm_weight : float
        The weights of the loss terms: the squared error, the error of the magnitude spectra, the
        absolute error of the removed artifact, and the spatially whitened error in 8-30 Hz.
    device : str
        ``"auto"`` or a torch device name.
    random_state : int | numpy.random.RandomState | None
        Decides the initial weights and the order of the batches. Cleaning is deterministic.
    verbose : bool | str | int | None
        MNE's log level. Long jobs show a progress bar at ``"info"``.

    Attributes
    ----------
    module_ : torch.nn.Module
        The network, at the fitted rate.
    loss_curve_ : list of float
        The mean loss of each pass; empty if ``fit`` was not given ``clean``.
    ch_names_ : list of str

    References
    ----------
    Lam, "BandRouteNet: An Adaptive Band Routing Neural Network for EEG Artifact Removal",
    arXiv:2604.24428.
    """

    def __init__(
        self,
        pretrained: str | PathLike | None = DEFAULT,
        *,
        strength: float = 1.0,
        artifacts: str | Sequence[str] = _ARTIFACTS,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
        n_passes: int = 20,
        batch_size: int = 32,
        lr: float = 1e-3,
        time_weight: float = 1.0,
        spectral_weight: float = 0.5,
        artifact_weight: float = 0.3,
        rhythm_weight: float = 0.3,
        device: str = "auto",
        random_state: Any = None,
        verbose: bool | str | int | None = None,
    ) -> None:
        self.pretrained = pretrained
        self.strength = strength
        self.artifacts = artifacts
        self.picks = picks
        self.sfreq = sfreq
        self.info = info
        self.n_passes = n_passes
        self.batch_size = batch_size
        self.lr = lr
        self.time_weight = time_weight
        self.spectral_weight = spectral_weight
        self.artifact_weight = artifact_weight
        self.rhythm_weight = rhythm_weight
        self.device = device
        self.random_state = random_state
        self.verbose = verbose

    @classmethod
    def from_pretrained(cls, name_or_path: str | PathLike = DEFAULT, **params: Any) -> Self:
        """Make a denoiser from given weights, refusing at once a file that lacks any of them.

        Parameters
        ----------
        name_or_path : str | path-like
            See ``pretrained``.
        **params
            The constructor's other arguments.
        """
        read_weights(name_or_path)
        return cls(str(name_or_path), **params)

    def fit(self, X: Any, y: Any = None, clean: Any = None) -> Self:
        """Learn the layout and, given ``clean``, train on the pairs.

        Parameters
        ----------
        X : Epochs | list of Epochs | ndarray, shape (n_epochs, n_channels, n_times)
        y : None
            Ignored.
        clean : Epochs | list of Epochs | ndarray | None
            The same trials without their artifacts. Training starts from ``pretrained``.

        Returns
        -------
        self
        """
        self._fit(X, clean)
        return self

    def fit_transform(self, X: Any, y: Any = None, clean: Any = None) -> Any:
        """Do :meth:`fit` and :meth:`transform`, cleaning the input once."""
        return self._emit(self._fit(X, clean))

    def apply(self, inst: Any) -> Any:
        """Clean a recording or trials. No fit is needed; after one, its weights are used.

        Parameters
        ----------
        inst : Raw | Epochs

        Returns
        -------
        cleaned : Raw | Epochs
            A loaded copy, in which only the good EEG channels' samples differ.
        """
        copy = LoadedCopy(inst, self.picks)
        for trials, part in copy.clean(self.get_network(copy.sfreq), self.verbose):
            copy.data[trials, copy.picks, part.span] -= part.removed
        return copy.inst

    def get_removed(self, inst: Any) -> Any:
        """Give what :meth:`apply` subtracts.

        Parameters
        ----------
        inst : Raw | Epochs

        Returns
        -------
        removed : Raw | Epochs
            Zero in every channel that is not cleaned.
        """
        copy = LoadedCopy(inst, self.picks)
        removed = np.zeros_like(copy.data)
        for trials, part in copy.clean(self.get_network(copy.sfreq), self.verbose):
            removed[trials, copy.picks, part.span] = part.removed
        copy.data[:] = removed
        return copy.inst

    def get_gates(self, inst: Any) -> tuple[np.ndarray, np.ndarray]:
        """Tell where the network cleans, by channel, band and time.

        Parameters
        ----------
        inst : Raw | Epochs

        Returns
        -------
        gates : ndarray, shape ([n_epochs,] n_channels, n_bands, n_frames)
            From 0, where a band is left as it was, to 1. The channels are the picked ones, and a
            bad one holds zeros. The bands are :data:`mne_route.denoising.BANDS`.
        times : ndarray, shape (n_frames,)
            In seconds, as in ``inst.times``.
        """
        copy = LoadedCopy(inst, self.picks)
        network = self.get_network(copy.sfreq)
        times = copy.gate_times(network)
        gates = np.zeros((len(copy.data), len(copy.picks), len(BANDS), len(times)), np.float32)
        done = 0
        for trials, part in copy.clean(network, self.verbose):
            gates[trials, ..., done : done + part.gates.shape[-1]] = part.gates
            done = (done + part.gates.shape[-1]) % len(times)
        return gates[0] if copy.is_raw else gates, times

    def get_network(self, sfreq: float) -> BandRouteNet:
        """Give the torch module that cleans data at a rate, with the present ``strength``.

        Parameters
        ----------
        sfreq : float
            In Hz.

        Returns
        -------
        network : torch.nn.Module
            ``network(x, mask)`` maps ``(batch, n_channels, n_times)`` to the cleaned samples.
        """
        settings = self._settings(sfreq)
        if hasattr(self, "module_"):
            network = configure(self.module_, **settings)
        else:
            network = self._read_pretrained(**settings)
        device = resolve_device(self.device)
        return network if device.type == "cpu" else deepcopy(network).to(device)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "band_covariances_")

    def _settings(self, sfreq: float) -> dict[str, Any]:
        check_rate(sfreq)
        if not (isinstance(self.strength, Real) and 0 <= self.strength <= 1):
            raise ValueError(f"strength must be from 0 to 1, got {self.strength!r}.")
        artifacts = np.atleast_1d(self.artifacts).tolist()
        if not artifacts or not set(artifacts) <= set(_ARTIFACTS):
            raise ValueError(f"artifacts must be among {_ARTIFACTS}, got {self.artifacts!r}.")
        return {"sfreq": float(sfreq), "strength": float(self.strength), "artifacts": artifacts}

    def _read_pretrained(self, **settings: Any) -> BandRouteNet:
        if self.pretrained is None:
            raise ValueError(
                "With pretrained=None there are no weights until fit(X, clean=...) trains them."
            )
        return read_weights(self.pretrained, **settings)

    def _fit(self, X: Any, clean: Any) -> Trials:
        trials = self._fit_gate(X)
        settings = self._settings(trials.header.sfreq)
        check_length(trials.data.shape[-1], trials.header.sfreq)
        if clean is None:
            network, self.loss_curve_ = self._read_pretrained(**settings), list[float]()
        else:
            network, self.loss_curve_ = self._train(trials, self.layout_.conform(clean))
        self.module_ = configure(network, **settings)
        trials = self._process(trials)
        self._fit_filling(trials)
        return trials

    def _train(self, noisy: Trials, clean: Trials) -> tuple[BandRouteNet, list[float]]:
        weights = {name: getattr(self, name) for name in _LOSS_WEIGHTS}
        if min(weights.values()) < 0 or not any(weights.values()):
            raise ValueError(f"The loss weights must be zero or more, and not all zero: {weights}.")
        for name in ("n_passes", "batch_size"):
            if not (isinstance(value := getattr(self, name), Integral) and int(value) >= 1):
                raise ValueError(f"{name} must be a positive integer, got {value!r}.")
        pairs, sfreq = _pair(noisy, clean), noisy.header.sfreq
        generator = make_generator(self.random_state)
        if self.pretrained is None:
            network = initialise(lambda: BandRouteNet(sfreq), generator)
        else:
            network = self._read_pretrained(sfreq=sfreq, strength=1.0, artifacts=_ARTIFACTS)
        n_batches = math.ceil(len(noisy) / self.batch_size)

        def batches() -> Iterator[Batch]:
            for rows in torch.randperm(len(noisy), generator=generator).tensor_split(n_batches):
                yield {name: values[rows] for name, values in pairs.items()}

        def objective(module: BandRouteNet, batch: Batch) -> torch.Tensor:
            cleaned = module(batch["noisy"], batch["mask"])
            return denoising_loss(cleaned, batch["clean"], batch["noisy"], sfreq, **weights)

        losses = train(
            network,
            objective,
            batches,
            n_passes=self.n_passes,
            n_batches=n_batches,
            lr=self.lr,
            generator=generator,
            max_grad_norm=1.0,
            device=self.device,
            verbose=self.verbose,
        )
        return network, losses

    def _process(self, trials: Trials) -> Trials:
        sfreq, n_times = trials.header.sfreq, trials.data.shape[-1]
        check_length(n_times, sfreq)
        network, cleaned = self.get_network(sfreq), trials.data.astype(float)
        for rows in batches_of_trials(cleaned.shape, sfreq):
            for part in clean_in_order(network, cleaned[rows], trials.mask[rows]):
                cleaned[rows, :, part.span] -= part.removed
        return replace(trials, data=cleaned)


def _pair(noisy: Trials, clean: Trials) -> Batch:
    """Give both sides as tensors of about unit size, on the channels that both have."""
    if noisy.data.shape != clean.data.shape:
        raise ValueError(
            f"clean must hold the same trials as X, but its shape is {clean.data.shape} and "
            f"X's is {noisy.data.shape}."
        )
    mask = noisy.mask & clean.mask
    offset = noisy.data.mean(-1, keepdims=True)
    sides = [(side.data - offset) * mask[..., None] for side in (noisy, clean)]
    unit = np.maximum(sides[0].std((1, 2), keepdims=True), np.finfo(np.float32).tiny)
    x, target = (torch.tensor(side / unit, dtype=torch.float32) for side in sides)
    return {"noisy": x, "clean": target, "mask": torch.from_numpy(mask)}
