import numpy as np
import pytest

from mne_route.datasets import simulate_motor_imagery


@pytest.fixture(scope="session")
def make_pair():
    """Simulate the same trials with and without artifacts."""

    def make(n_epochs=8, blinks=1.0, muscle=1.0, ch_names=19, **options):
        options |= {"ch_names": ch_names, "random_state": 0}
        dirty = simulate_motor_imagery(n_epochs, blinks=blinks, muscle=muscle, **options)
        return dirty, simulate_motor_imagery(n_epochs, **options)

    return make


@pytest.fixture(scope="session")
def gain():
    """The fall in the error's power, in dB."""
    return lambda cleaned, dirty, clean: (
        20 * np.log10(np.std(dirty - clean) / np.std(cleaned - clean))
    )
