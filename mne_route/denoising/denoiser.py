"""The denoiser as a scikit-learn step and as a function of MNE objects."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from numbers import Real
from os import PathLike
from typing import Any, Self

import mne
import numpy as np
import torch

from ..gate import Trials, fill_doc
from ..nn.bandroute import ARTIFACTS, BANDS, AdaptedNet, BandRouteNet, Cleaner
from ..preprocessing.base import GatedTransformer
from ..training import initialise, make_generator, resolve_device
from ..training.owner import NetOwner
from .instances import Recording, describe_cap
from .running import Cleaning, batches_of_trials, check_length, check_rate, clean_in_order
from .tally import RemovalTally
from .weights import DEFAULT, SIZES, configure, read_weights


@fill_doc
class BandRouteDenoiser(NetOwner, GatedTransformer, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Remove eye and muscle activity from EEG, and leave calm data as they are.

    It works at once, from shipped weights, on any number of channels. It tells the eyes from the
    brain by where the channels are, which it reads from their names or the montage; without either,
    it is less safe. Units and offsets are kept, and no trial's result depends on the others.

    Parameters
    ----------
    pretrained : str | path-like | None
        A shipped model's name, or a file from :func:`mne_route.save` or from pretraining. None
        starts from random weights, and needs ``fit(X, clean=...)``.
    module : torch.nn.Module | None
        Another network to train with ``fit(X, clean=...)``, in place of ``pretrained``, such as
        :class:`mne_route.nn.PublishedBandRouteNet`. It maps ``(batch, n_channels, n_times)``, each
        channel at unit variance, to the cleaned samples. A copy learns by the paper's plain loss.
    strength : float
        The share of the estimated artifact to subtract, from 0 to 1.
    artifacts : str | sequence of str
        ``"ocular"`` cleans below 13 Hz, and ``"muscular"`` above.
    %(input)s
    n_passes, batch_size : int
        Passes over the pairs, and trials in a batch, when ``fit`` is given ``clean``.
    lr : float
        The initial learning rate, which decays along a cosine.
    optimizer : type | None
        A ``torch.optim`` class. None is AdamW.
    callbacks : list | None
        skorch's callbacks. If one monitors a validation score, a tenth of the pairs is held out.
    time_weight, spectral_weight, artifact_weight, rhythm_weight : float
        The weights of the loss terms: the squared error, the error of the magnitude spectra, the
        absolute error of the removed artifact, and the spatially whitened error in 8-30 Hz,
        which is not used with ``module``.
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
    net_ : skorch.NeuralNet
        Holds ``module_``, with one ``history`` row for each pass.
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
        module: torch.nn.Module | None = None,
        strength: float = 1.0,
        artifacts: str | Sequence[str] = ARTIFACTS,
        picks: Any = None,
        sfreq: float | None = None,
        info: mne.Info | None = None,
        n_passes: int = 20,
        batch_size: int = 32,
        lr: float = 1e-3,
        optimizer: Any = None,
        callbacks: Sequence[Any] | None = None,
        time_weight: float = 1.0,
        spectral_weight: float = 0.5,
        artifact_weight: float = 0.3,
        rhythm_weight: float = 0.3,
        device: str = "auto",
        random_state: Any = None,
        verbose: bool | str | int | None = None,
    ) -> None:
        self.pretrained = pretrained
        self.module = module
        self.strength = strength
        self.artifacts = artifacts
        self.picks = picks
        self.sfreq = sfreq
        self.info = info
        self.n_passes = n_passes
        self.batch_size = batch_size
        self.lr = lr
        self.optimizer = optimizer
        self.callbacks = callbacks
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
        recording = Recording(inst, self.picks, copy=True)
        for trials, part in self._clean(recording):
            recording.write(trials, part.span, recording.read(trials, part.span) - part.removed)
        return recording.inst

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
        recording = Recording(inst, self.picks, copy=True)
        for trials, part in self._clean(recording):
            recording.write(trials, part.span, part.removed)
        recording.clear_others()
        return recording.inst

    def iter_removed(self, raw: mne.io.BaseRaw) -> Iterator[tuple[np.ndarray, slice, np.ndarray]]:
        """Go through a recording a few seconds at a time, without loading it.

        Parameters
        ----------
        raw : Raw

        Yields
        ------
        picks : ndarray of int, shape (n_picks,)
            The good EEG channels.
        span : slice
            Of samples. The spans come in order and cover the recording.
        removed : ndarray, shape (n_picks, n_span)
            What :meth:`apply` subtracts there.
        """
        if not isinstance(raw, mne.io.BaseRaw):
            raise TypeError(
                f"Expected Raw, got {type(raw).__name__}. For Epochs, use get_removed or get_gates."
            )
        recording = Recording(raw, self.picks)
        for _, part in self._clean(recording):
            yield recording.picks[recording.good], part.span, part.removed[0, recording.good]

    def get_annotations(self, raw: mne.io.BaseRaw) -> mne.Annotations:
        """Mark where eye and muscle activity is removed.

        Parameters
        ----------
        raw : Raw

        Returns
        -------
        annotations : mne.Annotations
            ``"ocular"`` and ``"muscular"`` spans, in which some channel loses more than it
            typically keeps. They can be added to ``raw.annotations``.
        """
        tally = RemovalTally(raw.ch_names, raw.info["sfreq"])
        for picks, span, removed in self.iter_removed(raw):
            before = raw.get_data(picks, span.start, span.stop, verbose="error")
            tally.add(picks, span.start, before, removed)
        found, start = tally.annotations, raw.info["meas_date"]
        onsets = found.onset + (raw.first_time if start else 0)
        return mne.Annotations(onsets, found.duration, found.description, start)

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
        recording = Recording(inst, self.picks, copy=isinstance(inst, mne.BaseEpochs))
        times = recording.gate_times()
        gates = np.zeros((recording.n_epochs, len(recording.picks), len(BANDS), len(times)), "f4")
        done = 0
        for trials, part in self._clean(recording):
            gates[trials, ..., done : done + part.gates.shape[-1]] = part.gates
            done = (done + part.gates.shape[-1]) % max(1, len(times))
        return gates[0] if recording.is_raw else gates, times

    def get_network(self, sfreq: float) -> Cleaner:
        """Give the torch module that cleans data at a rate, with the present ``strength``.

        Parameters
        ----------
        sfreq : float
            In Hz.

        Returns
        -------
        network : torch.nn.Module
            On the CPU. ``network(x, mask)`` maps ``(batch, n_channels, n_times)`` to the cleaned
            samples. After a fit, it knows where the fitted channels are.
        """
        return self._configure(self._settings(sfreq))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "band_covariances_")

    def _settings(self, sfreq: float) -> dict[str, Any]:
        check_rate(sfreq)
        if not (isinstance(self.strength, Real) and 0 <= self.strength <= 1):
            raise ValueError(f"strength must be from 0 to 1, got {self.strength!r}.")
        artifacts = np.atleast_1d(self.artifacts).tolist()
        if not artifacts or not set(artifacts) <= set(ARTIFACTS):
            raise ValueError(f"artifacts must be among {ARTIFACTS}, got {self.artifacts!r}.")
        return {"sfreq": float(sfreq), "strength": float(self.strength), "artifacts": artifacts}

    def _configure(self, settings: dict[str, Any]) -> Cleaner:
        """Give the fitted weights, or else the pretrained ones, under these settings."""
        if hasattr(self, "module_"):
            return configure(self.module_, **settings)
        if self.pretrained is None or self.module is not None:
            cause = "pretrained=None" if self.module is None else "module="
            raise ValueError(
                f"With {cause} there are no weights until fit(X, clean=...) trains them."
            )
        return read_weights(self.pretrained, **settings)

    def _on_device(self, network: Cleaner) -> Cleaner:
        # What was fitted on a GPU must still run where there is none.
        is_stranded = self.__sklearn_is_fitted__() and not torch.cuda.is_available()
        device = resolve_device("cpu" if is_stranded and "cuda" in self.device else self.device)
        return network if device.type == "cpu" else deepcopy(network).to(device)

    def _clean(self, recording: Recording) -> Iterator[tuple[slice, Cleaning]]:
        network = self._configure(self._settings(recording.sfreq) | recording.cap)
        return recording.clean(self._on_device(network), self.verbose)

    def _fit(self, X: Any, clean: Any) -> Trials:
        trials = self._fit_gate(X)
        settings = self._settings(trials.header.sfreq)
        check_length(trials.data.shape[-1], trials.header.sfreq)
        settings |= describe_cap(trials.header)
        self.loss_curve_ = []
        if clean is None:
            self.module_ = self._configure(settings)
        else:
            self.module_ = self._train(trials, self.layout_.conform(clean), settings)
        trials = self._process(trials)
        self._fit_filling(trials)
        return trials

    def _train(self, noisy: Trials, clean: Trials, settings: dict[str, Any]) -> Cleaner:
        from . import pairs  # which imports skorch

        generator = make_generator(self.random_state)
        whole: dict[str, Any] = settings | {"strength": 1.0, "artifacts": list(ARTIFACTS)}
        network: Cleaner
        if self.module is not None:
            network = AdaptedNet(self.module, **whole)
        elif self.pretrained is None:
            fresh: dict[str, Any] = {**whole, **SIZES, "safeguard": False}
            network = initialise(lambda: BandRouteNet(**fresh), generator)
        else:
            network = read_weights(self.pretrained, **whole)
        self.net_ = pairs.train(self, network, noisy, clean, generator)
        self.loss_curve_ = self.net_.history[:, "train_loss"]
        self.net_.module_ = configure(network, **settings)
        return self.net_.module_

    def _rebuild_net(self) -> Any:
        from . import pairs

        return pairs.wrap(self, self.module_)

    def _process(self, trials: Trials) -> Trials:
        sfreq, n_times = trials.header.sfreq, trials.data.shape[-1]
        check_length(n_times, sfreq)
        network, cleaned = self._on_device(self.get_network(sfreq)), trials.data.astype(float)
        for rows in batches_of_trials(cleaned.shape, sfreq):
            read = partial(_samples, cleaned[rows])
            for part in clean_in_order(network, read, n_times, trials.mask[rows]):
                cleaned[rows, :, part.span] -= part.removed
        return replace(trials, data=cleaned)


def _samples(data: np.ndarray, span: slice) -> np.ndarray:
    return data[..., span]
