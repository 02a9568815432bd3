"""Each mechanism of the linear model beside its ablation, on simulated trials."""

import mne
import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss

from mne_route import CovarianceClassifier, save
from mne_route.datasets import simulate_evoked
from mne_route.linear.kernels import come_in_runs

pytestmark = pytest.mark.filterwarnings("ignore::mne_route.CalibrationWarning")


@pytest.fixture
def compare(monkeypatch):
    """Measure, switch one name of the package off, and measure again."""

    def run(measure, name, stand_in):
        whole = measure()
        with monkeypatch.context() as patch:
            patch.setattr(f"mne_route.{name}", stand_in)
            return whole, measure()

    return run


def separation(train, test, **options):
    """Give the two classes' distance in held-out log odds, in standard deviations."""
    probabilities = CovarianceClassifier(**options).fit(train).predict_proba(test)
    odds, second = np.diff(np.log(probabilities))[:, 0], test.events[:, 2] == 2
    return (odds[second].mean() - odds[~second].mean()) / odds.std()


def with_rhythm(epochs, frequency, amplitudes, pattern, seed):
    """Add a sine of random phase, with an amplitude in microvolts for each trial."""
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (len(epochs), 1))
    waves = 1e-6 * amplitudes[:, None] * np.sin(2 * np.pi * frequency * epochs.times + phases)
    data = epochs.get_data() + np.asarray(pattern)[:, None] * waves[:, None]
    return mne.EpochsArray(data, epochs.info, epochs.events)


@pytest.fixture(scope="module")
def dense(simulate):
    return [simulate(n, ch_names=48, effect=0.3, random_state=n) for n in (30, 100)]


def test_the_electrodes_places_help_a_dense_cap(compare, dense):
    whole, without = compare(
        lambda: separation(*dense), "features.scalp.Scalp.from_header", lambda header: None
    )
    assert whole > without + 0.1


def test_sharpening_helps_where_few_sources_carry_the_class(compare, simulate, rebuild):
    names = [f"E{number}" for number in range(48)]
    pair = [
        rebuild(simulate(n, ch_names=48, effect=0.4, random_state=n), names=names)
        for n in (40, 100)
    ]
    whole, without = compare(
        lambda: separation(*pair), "features.covariances.Covariances.sharpen", lambda _, w: w
    )
    assert whole > without + 0.05


def test_a_dense_cap_tells_mu_from_beta(compare, simulate):
    def trials(seed):
        epochs = simulate(40, ch_names=26, effect=0.0, random_state=seed)
        first, pattern = epochs.events[:, 2] == 1, np.eye(26)[epochs.ch_names.index("Cz")]
        mu = with_rhythm(epochs, 10, 8.0 * first, pattern, seed)
        return with_rhythm(mu, 20, 8.0 * ~first, pattern, seed)

    pair = trials(0), trials(1)
    whole, without = compare(lambda: separation(*pair), "features.bands._halve", lambda band: {})
    assert whole > 1.5 > without + 0.5


def test_a_clear_effect_outside_mu_and_beta_takes_the_lead(compare, simulate):
    def trials(seed):
        epochs = simulate(40, effect=0.0, random_state=seed)
        return with_rhythm(epochs, 35, 3.0 * (epochs.events[:, 2] == 1), np.eye(8)[2], seed)

    pair = trials(0), trials(1)
    whole, without = compare(
        lambda: separation(*pair), "linear.kernels._promote_surprise", lambda _, __, prior: prior
    )
    assert whole > without + 0.3


def test_the_data_overrule_the_scalp(compare, simulate):
    def trials(seed):
        # Electrodes 1 cm apart, between which a source changes sign, as no brain source does.
        epochs = simulate(80, effect=0.0, random_state=seed)
        for number, channel in enumerate(epochs.info["chs"]):
            channel["loc"][:3] = 0.01 * (number % 3), 0.01 * (number // 3), 0.13
        first = epochs.events[:, 2] == 1
        return with_rhythm(epochs, 20, 2.0 * first, (-1) ** np.arange(8), seed)

    pair = trials(0), trials(1)
    whole, without = compare(lambda: separation(*pair), "linear.ridge._PLAIN_SHARE", 0.0)
    assert whole > without + 0.3


def test_many_trials_reweigh_the_bands(compare, simulate):
    train = simulate(300, ch_names=3, effect=0.4)

    def share_of_idle_band():
        module = CovarianceClassifier().fit(train).module_
        weight, features = module.linear_weight(), module.features
        return weight.split(features.sizes, 1)[features.names.index("high")].norm() / weight.norm()

    whole, without = compare(share_of_idle_band, "linear.kernels._TRUSTED_TRIALS", 1e9)
    assert whole < 0.7 * without


def test_drift_between_runs_earns_no_credit(compare, simulate):
    epochs, test = (simulate(n, n_classes=4, effect=0.5, random_state=n) for n in (64, 200))
    # Runs of 16 trials hold two classes each, and a rhythm comes and goes with the runs.
    run, order = np.arange(64) // 16 % 2, np.empty(64, int)
    order[run.argsort(kind="stable")] = (epochs.events[:, 2] > 2).argsort(kind="stable")
    ordered = mne.EpochsArray(epochs.get_data()[order], epochs.info)
    ordered.events[:, 2] = epochs.events[order, 2]
    train = with_rhythm(ordered, 20, 30.0 * run, np.eye(8)[1], 0)
    test = with_rhythm(test, 20, 30.0 * (np.arange(200) % 2), np.eye(8)[1], 1)
    whole, without = compare(
        lambda: CovarianceClassifier().fit(train).score(test),
        "linear.ridge.come_in_runs",
        lambda labels: False,
    )
    assert whole > without + 0.04


def test_only_classes_that_come_in_runs_count_as_drifting():
    rng = np.random.default_rng(0)
    pairs = np.concatenate([rng.permutation(16) % 2 + 2 * (run % 2) for run in range(4)])
    assert come_in_runs(torch.tensor(pairs))
    assert not come_in_runs(torch.tensor(np.sort(pairs)))
    shuffled = [come_in_runs(torch.tensor(rng.permutation(pairs))) for _ in range(100)]
    assert np.mean(shuffled) < 0.1


def test_a_rare_class_is_not_passed_over(compare):
    train = simulate_evoked(150, target_share=0.08, effect=1.5, random_state=0)
    test = simulate_evoked(300, target_share=0.5, effect=1.5, random_state=1)

    def score():
        return (
            CovarianceClassifier(paradigm="evoked", class_weight="balanced").fit(train).score(test)
        )

    whole, without = compare(score, "linear.fit._find_fair_centre", lambda _, x, *__: 0 * x[0])
    assert whole > without + 0.03


def test_a_few_new_trials_do_not_overrule_a_saved_model(compare, simulate, tmp_path):
    save(CovarianceClassifier().fit(simulate(120, effect=0.3)), tmp_path / "source")
    test = simulate(100, effect=0.3, random_state=1)
    few = [simulate(8, effect=0.3, random_state=seed) for seed in range(2, 6)]

    def loss():
        models = [CovarianceClassifier(pretrained=tmp_path / "source").fit(e) for e in few]
        return np.mean([log_loss(test.events[:, 2], m.predict_proba(test)) for m in models])

    whole, without = compare(loss, "linear.fit._TRUSTED_TRIALS", 1)
    assert whole < without - 0.02
