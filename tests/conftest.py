import gc
import os
import subprocess
import sys

import mne
import pytest
import torch
from hypothesis import HealthCheck, settings

from mne_route import CovarianceClassifier, DMBEDNClassifier, TriRouterClassifier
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
# Otherwise much of the run goes to searching the libraries' own objects for garbage.
gc.freeze()
gc.set_threshold(50_000)

SMALL_CAP = ["Fz", "T7", "C3", "Cz", "C4", "T8", "CP3", "CP4"]
PRIVATE_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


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


@pytest.fixture(
    scope="session", params=[CovarianceClassifier, TriRouterClassifier, DMBEDNClassifier]
)
def AnyClassifier(request):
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


@pytest.fixture(scope="session")
def run_offline():
    """Run Python in a network namespace that has only a loopback interface.

    liblsl listens on every interface, whatever its settings. Where no namespace can be made, the
    test is skipped unless MNE_ROUTE_TEST_LSL=1 allows the real network.
    """
    path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])
    environment = os.environ | {"MPLBACKEND": "agg", "PATH": path}
    prefix = PRIVATE_NETWORK
    try:
        subprocess.run([*prefix, "true"], env=environment, check=True, capture_output=True)
    except OSError, subprocess.CalledProcessError:
        if os.environ.get("MNE_ROUTE_TEST_LSL") != "1":
            pytest.skip("No private network namespace; MNE_ROUTE_TEST_LSL=1 runs without.")
        prefix = []

    def run(*arguments):
        command = [*prefix, sys.executable, *arguments]
        subprocess.run(command, env=environment, check=True, timeout=300)

    return run
