"""The shipped weights tell the eyes from the brain by where the channels are (simulated)."""

from itertools import pairwise

import mne
import numpy as np
import pytest
import torch

from mne_route import BandRouteDenoiser
from mne_route.denoising.pretraining.caps import TEN_TWENTY
from mne_route.gate.positions import find_positions
from mne_route.nn.bandroute import network, safeguard

CAP = list(TEN_TWENTY)
CHAINS = ("Fp1 F7 T7 P7 O1", "Fp2 F8 T8 P8 O2", "Fp1 F3 C3 P3", "Fp2 F4 C4 P4", "Fz Cz Pz")
PAIRS = [pair for chain in CHAINS for pair in pairwise(chain.split())]
LINKS = ["-".join(pair) for pair in PAIRS]
BIPOLAR = np.array([[(name == a) - (name == b) for name in CAP] for a, b in PAIRS])
TIMES = np.arange(8 * 160) / 160


def bump(centre, seconds):
    return np.exp(-(((TIMES - centre) / seconds) ** 2))


def patch(site, metres):
    distances = np.linalg.norm(find_positions(CAP) - find_positions([site]), axis=1)
    return (1 + (distances / metres) ** 2)[:, None] ** -1.5


def clean(data, names=CAP, **params):
    raw = mne.io.RawArray(data, mne.create_info(names, 160, "eeg"), verbose="error")
    return BandRouteDenoiser(**params).apply(raw).get_data()


def kept(added, background, names=CAP, **params):
    return np.sum((clean(background + added, names, **params) - background) * added) / np.sum(
        added**2
    )


@pytest.fixture(scope="module")
def calm(make_pair):
    return make_pair(1, ch_names=CAP, duration=8)[1].get_data()[0]


@pytest.fixture(scope="module")
def blinks(make_pair, calm):
    return make_pair(1, muscle=0, ch_names=CAP, duration=8)[0].get_data()[0] - calm


SPIKE_AND_WAVE = sum(0.6 * bump(t + 0.13, 0.06) - bump(t, 0.015) for t in np.arange(2, 7, 1 / 3))
BRAIN = {
    "K-complex": 150e-6 * patch("Fz", 0.14) * (0.6 * bump(4.45, 0.25) - bump(4, 0.15)),
    "positive slow wave": 150e-6 * patch("FCz", 0.14) * bump(4, 0.12),
    "wide wave at the forehead": 150e-6 * patch("AFz", 0.14) * bump(4, 0.12),
    "left frontal wave": 150e-6 * patch("F3", 0.14) * bump(4, 0.12),
    "left temporal wave": 150e-6 * patch("FT7", 0.11) * bump(4, 0.12),
    "frontal rhythmic delta": 100e-6 * patch("AFz", 0.14) * np.sin(12 * TIMES) * bump(4, 2),
    "temporal rhythmic delta": 80e-6 * patch("FT7", 0.08) * np.sin(10 * TIMES) * bump(4, 3),
    "spike-and-wave": 300e-6 * patch("Fz", 0.13) * SPIKE_AND_WAVE,
    "spindle": 40e-6 * patch("Cz", 0.12) * np.sin(26 * np.pi * TIMES) * bump(4, 0.4),
    "flicker": 5e-6 * patch("Oz", 0.08) * np.sin(42 * np.pi * TIMES),
}


@pytest.mark.parametrize("name", BRAIN)
def test_brain_signals_stay(calm, name):
    assert kept(BRAIN[name], calm) > 0.95
    assert kept(BIPOLAR @ BRAIN[name], BIPOLAR @ calm, LINKS) > 0.95
    sleep_cap = ["F3", "F4", "C3", "C4", "O1", "O2"]
    rows = [CAP.index(site) for site in sleep_cap]
    assert kept(BRAIN[name][rows], calm[rows], sleep_cap) > 0.95
    central = [CAP.index("C3")]
    assert kept(BRAIN[name][central], calm[central], ["C3-M2"]) > 0.95


@pytest.mark.parametrize("sign", [1, -1])
def test_blinks_go_at_either_polarity_and_on_bipolar_chains(calm, blinks, sign):
    assert kept(sign * blinks, calm) < 0.2
    assert kept(sign * BIPOLAR @ blinks, BIPOLAR @ calm, LINKS) < 0.2


def test_a_sideways_glance_goes(calm):
    glance = 120e-6 * (patch("AFF9", 0.07) - patch("AFF10", 0.07)) * (abs(TIMES - 4) < 0.4)
    assert kept(glance, calm) < 0.4
    assert kept(glance, calm, pretrained="bandroute-v1") > 0.6


def test_a_small_glance_needs_the_rules_leeway(calm, monkeypatch):
    glance = 40e-6 * (patch("F9", 0.09) - patch("F10", 0.09)) * (abs(TIMES - 4) < 0.4)
    allowed = kept(glance, calm)
    monkeypatch.setattr(safeguard, "_GLANCE_LEEWAY", 0)
    assert allowed < 0.6 and kept(glance, calm) > 0.9


def test_bipolar_blinks_are_topped_up(calm, blinks, monkeypatch):
    chains = BIPOLAR @ blinks, BIPOLAR @ calm, LINKS
    topped_up = kept(*chains)
    monkeypatch.setattr(safeguard, "_MOST_GROWTH", 0)
    assert 0 < topped_up < kept(*chains) - 0.1


def test_the_router_keeps_calm_data_as_they_are(calm, monkeypatch):
    unnamed = [f"ch{number}" for number in range(len(CAP))]
    routed = np.std(clean(calm, unnamed) - calm)
    monkeypatch.setattr(network.BandRouteNet, "held_open", True)
    assert routed < 0.03 * calm.std() < np.std(clean(calm, unnamed) - calm)


def test_blinks_go_from_an_unnamed_headset_with_hum_and_drift(calm, blinks, gain, monkeypatch):
    rows = [CAP.index(site) for site in ("Fp1", "Fp2", "C3", "C4", "P7", "P8", "O1", "O2")]
    names, dirty = [f"ch{number}" for number in range(8)], (calm + blinks)[rows]
    slopes, bends = np.random.default_rng(0).normal(0, 1e-4, (2, 8, 1))
    raw = 400e-6 * np.sin(100 * np.pi * TIMES) + 2 * slopes * TIMES + bends * np.cos(TIMES)

    def measure():
        return gain(clean(dirty + raw, names) - raw, dirty, calm[rows])

    hidden = measure()
    monkeypatch.setattr(network, "without_nuisances", lambda x, present, sfreq: x)
    assert hidden > 6 and measure() < 3


def test_the_same_wave_goes_at_the_forehead_and_stays_at_the_back(calm, blinks):
    assert kept(blinks[:1], calm[:1], ["Fp1"]) < 0.3
    assert kept(blinks[:1], calm[:1], ["Pz"]) > 0.9


def test_the_fixed_rule_saves_a_wave_that_the_network_takes_for_a_blink(calm, monkeypatch):
    wave = 300e-6 * (patch("Fpz", 0.08) - 0.6 * patch("Pz", 0.07)) * bump(4, 0.1)
    guarded = kept(wave, calm)
    monkeypatch.setattr(network, "credibility", lambda *arguments: torch.ones(()))
    assert guarded > 0.95 > kept(wave, calm)


def test_a_montage_serves_as_well_as_names(calm, blinks):
    numbers = [f"E{number}" for number in range(len(CAP))]
    montage = mne.channels.make_dig_montage(
        dict(zip(numbers, find_positions(CAP), strict=True)), coord_frame="head"
    )
    raw = mne.io.RawArray(calm + blinks, mne.create_info(numbers, 160, "eeg"), verbose="error")
    placed = BandRouteDenoiser().apply(raw.set_montage(montage, verbose="error")).get_data()
    assert np.std(placed - clean(calm + blinks)) < 0.05 * blinks.std()


@pytest.mark.parametrize("fault", ["drift", "oversized", "noisy"])
def test_a_fault_costs_the_other_channels_little(calm, blinks, gain, fault):
    dirty, random = calm + blinks, np.random.default_rng(0)
    faulty = {
        "drift": dirty + 200e-6 * random.choice([-1, 1], (len(CAP), 1)) * TIMES,
        "oversized": np.vstack([dirty[:-1], 1000 * dirty[-1]]),
        "noisy": np.vstack([dirty[:-1], random.normal(0, 200e-6, len(TIMES))]),
    }[fault]
    truth = dirty[:-1], calm[:-1]
    left = dirty - (faulty - clean(faulty))
    assert gain(left[:-1], *truth) > gain(clean(dirty)[:-1], *truth) - 3


def test_electrodes_below_the_rim_do_not_shield_a_blink(make_pair, gain, monkeypatch):
    dirty, calm = make_pair(muscle=0, ch_names=32)

    def measure():
        return gain(BandRouteDenoiser().apply(dirty).get_data(), dirty.get_data(), calm.get_data())

    whole = measure()
    monkeypatch.setattr(safeguard, "_LOW_SAY", 1.0)
    assert whole > 10 > measure() + 5


def test_muscle_goes_from_the_alpha_band_too_where_the_eyes_are_ruled_out(make_pair, monkeypatch):
    monkeypatch.setattr(network, "credibility", lambda *arguments: torch.zeros(()))
    gates, _ = BandRouteDenoiser().get_gates(make_pair(blinks=0, ch_names=CAP)[0])
    delta, theta, alpha = gates.max((0, 1, 3))[:3]
    assert delta == theta == 0 < alpha
