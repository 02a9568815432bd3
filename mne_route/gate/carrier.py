"""The array that takes channel names, rate and mask from one pipeline step to the next."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import mne
import numpy as np

from .trials import Trials


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return np.asarray(value) if isinstance(value, TrialArray) else value


def _on_plain_array(name: str) -> Callable[..., Any]:
    return lambda self, *args, **kwargs: getattr(np.asarray(self), name)(*args, **kwargs)


class TrialArray(np.ndarray):
    """An ``(n_epochs, n_channels, n_times)`` array that knows its Info and its mask.

    It stays one under trial indexing, copying and pickling. Anything else gives a plain array,
    since the description might no longer be true.
    """

    # None in the views that NumPy makes behind our back, which then count as plain arrays.
    trials: Trials | None = None

    def __new__(cls, trials: Trials) -> TrialArray:
        """Wrap trials without copying them."""
        array = trials.data.view(cls)
        array.trials = trials
        return array

    def _described(self) -> Trials:
        if self.trials is None:
            raise AttributeError("This view no longer carries an Info.")
        return self.trials

    @property
    def info(self) -> mne.Info:
        """The channels, rate and band."""
        return self._described().header.to_info()

    @property
    def mask(self) -> np.ndarray:
        """True where a channel was recorded, not filled in; shape (n_epochs, n_channels)."""
        return self._described().mask

    @property
    def tmin(self) -> float:
        """Time of the first sample, in seconds."""
        return self._described().tmin

    @property
    def codes(self) -> np.ndarray | None:
        """Event codes, shape (n_epochs,); None if the input had none."""
        return self._described().codes

    @property  # type: ignore[misc]
    def dtype(self) -> np.dtype:
        """The samples' type, with the description attached.

        ``Pipeline(memory=...)`` hashes an array's dtype but not its attributes, and would
        otherwise confuse equal samples under different Infos.
        """
        dtype, trials = np.asarray(self).dtype, self.trials
        if trials is None:
            return dtype
        described = (trials.header, trials.tmin, trials.mask, trials.codes, trials.event_id)
        return np.dtype(dtype, metadata={"description": described})

    @property
    def T(self) -> Any:
        """The transposed samples, as a plain array."""
        return np.asarray(self).T

    @property
    def mT(self) -> Any:
        """The samples with channels and time swapped, as a plain array."""
        return np.asarray(self).mT

    def __getitem__(self, key: Any) -> Any:
        samples = np.asarray(self)[key]
        first, *rest = key if isinstance(key, tuple) and key else (key,)
        selects_trials = isinstance(first, slice) or first is Ellipsis or np.ndim(first) == 1
        keeps_rest = all(k is Ellipsis or (isinstance(k, slice) and k == slice(None)) for k in rest)
        if self.trials is None or not (selects_trials and keeps_rest):
            return samples
        codes = None if self.trials.codes is None else self.trials.codes[first]
        return TrialArray(replace(self.trials, data=samples, mask=self.mask[first], codes=codes))

    def copy(self, order: Any = "C") -> Any:
        """Copy the samples and keep the description."""
        samples = np.array(self, order=order)
        return samples if self.trials is None else TrialArray(replace(self.trials, data=samples))

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __reduce_ex__(self, protocol: Any) -> Any:
        if self.trials is None:
            return np.asarray(self).__reduce_ex__(protocol)
        return TrialArray, (self.trials,)

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __array_ufunc__(self, ufunc: np.ufunc, method: Any, *inputs: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        kwargs = {name: _plain(value) for name, value in kwargs.items()}
        return getattr(ufunc, method)(*_plain(inputs), **kwargs)

    def __array_function__(self, func: Any, types: Any, args: Any, kwargs: Any) -> Any:
        kwargs = {name: _plain(value) for name, value in kwargs.items()}
        return super().__array_function__(func, (np.ndarray,), _plain(args), kwargs)


_METHODS = "astype flatten ravel repeat reshape round squeeze swapaxes take transpose view"
for _name in _METHODS.split():
    setattr(TrialArray, _name, _on_plain_array(_name))
