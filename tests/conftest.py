import mne
import pytest
import torch
from hypothesis import HealthCheck, settings

from mne_route import DMBEDNClassifier, TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=15,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
torch.set_num_threads(1)

SMALL_CAP = ["Fz", "T7", "C3", "Cz", "C4", "T8", "CP3", "CP4"]


@pytest.fixture(autouse=True, scope="session")
def quiet_mne():
    with mne.use_log_level("warning"):
        yield


@pytest.fixture(scope="session")
def simulate():
    """Simulate short, easy trials on eight channels."""

    def make(n_epochs=40, **options):
        defaults = {"ch_names": SMALL_CAP, "duration": 2.0, "effect": 0.6, "random_state": 0}
        return simulate_motor_imagery(n_epochs, **defaults | options)

    return make


@pytest.fixture
def calibration(simulate):
    return simulate(40)


@pytest.fixture
def held_out(simulate):
    return simulate(30, random_state=1)


@pytest.fixture(scope="session", params=[TriRouterClassifier, DMBEDNClassifier])
def Classifier(request):
    return request.param


@pytest.fixture(scope="session")
def classifier(Classifier, simulate):
    """Each classifier, fitted on the calibration trials. Tests must not change it."""
    return Classifier(random_state=0).fit(simulate(40))


@pytest.fixture(scope="session")
def rebuild():
    """Make Epochs with the same events but other samples, names or Info, and no montage."""

    def make(epochs, data=None, names=None, types="eeg"):
        info = mne.create_info(names or epochs.ch_names, epochs.info["sfreq"], types)
        data = epochs.get_data() if data is None else data
        return mne.EpochsArray(data, info, epochs.events, epochs.tmin)

    return make
