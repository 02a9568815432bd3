import json
import logging
import subprocess
import sys
from copy import deepcopy
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import mne_route
from mne_route import (
    BandRouteDenoiser,
    ChannelDropout,
    CovarianceClassifier,
    DMBEDNClassifier,
    EpochsToArray,
    LooseElectrodeDetector,
    TriRouterClassifier,
)
from mne_route.datasets import simulate_motor_imagery
from mne_route.deploy import export_onnx, faults, inverse, onnx_export
from mne_route.deploy.graph import Graph
from mne_route.deploy.real_arithmetic import RealArithmetic
from mne_route.evaluation import make_csp_lda
from mne_route.gate.railed import find_railed

pytestmark = pytest.mark.filterwarnings("ignore::mne_route.CalibrationWarning")

NAMES = ["Fp1", "FC3", "FC4", "C3", "Cz", "C4", "CP3", "CP4"]


def simulate(seed, **options):
    return simulate_motor_imagery(24, ch_names=NAMES, duration=2, random_state=seed, **options)


class Exported:
    def __init__(self, model, folder, **options):
        self.model, self.path = model, folder / "model.onnx"
        export_onnx(model, self.path, **options)
        self.session = onnxruntime.InferenceSession(self.path)
        facts = self.session.get_modelmeta().custom_metadata_map
        self.facts = {name: json.loads(value) for name, value in facts.items()}

    def run(self, eeg, mask=True):
        inputs = {"eeg": eeg.astype(np.float32), "mask": np.broadcast_to(mask, eeg.shape[:2])}
        return self.session.run(None, inputs)[0]


@pytest.fixture(scope="module")
def train():
    return simulate(0, effect=0.4)


@pytest.fixture(scope="module")
def eeg():
    return simulate(1, effect=0.1, blinks=0.5, muscle=0.5).get_data()


@pytest.fixture(scope="module")
def trirouter(train, tmp_path_factory):
    labels = np.array(["gauche", "<droite>"])[train.events[:, 2] - 1]
    averaged = train.copy().set_eeg_reference(verbose="error")
    model = TriRouterClassifier(l_freq=1, random_state=0).fit(averaged, labels)
    return Exported(model, tmp_path_factory.mktemp("trirouter"))


@pytest.fixture(scope="module")
def pipeline(train, tmp_path_factory):
    model = make_pipeline(
        EpochsToArray(tmin=0.1),
        ChannelDropout(random_state=0),
        EpochsToArray(2, 45, tmin=0.25),
        DMBEDNClassifier(picks=NAMES[:0:-1], random_state=0),
    )
    return Exported(model.fit(train), tmp_path_factory.mktemp("pipeline"))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 24), st.floats(0, 1), st.integers(0, 1000))
def test_files_agree_for_any_batch_and_mask(trirouter, pipeline, eeg, batch, rate, seed):
    rng = np.random.default_rng(seed)
    mask = rng.random((batch, len(NAMES))) >= rate
    mask[np.arange(batch), rng.integers(1, len(NAMES), size=batch)] = True
    offsets = rng.normal(0, 1e-3, (*mask.shape, 1))
    for exported, x in ((trirouter, eeg - eeg.mean(1, keepdims=True)), (pipeline, eeg)):
        expected = exported.model.predict_proba(np.where(mask[..., None], x[:batch], np.nan))
        np.testing.assert_allclose(exported.run(x[:batch] + offsets, mask), expected, atol=1e-3)


def test_flat_and_nan_channels_are_missing_without_a_mask(pipeline, eeg):
    broken, mask = eeg.copy(), np.ones(eeg.shape[:2], bool)
    broken[:, 1], broken[:, 3, 100], broken[:, 5, 7], mask[:, [1, 3, 5]] = 1, np.nan, np.inf, False
    mask[0], broken[0] = False, 0
    found = pipeline.run(broken)
    np.testing.assert_allclose(found, pipeline.run(eeg, mask), atol=1e-6)
    assert np.isnan(found[0]).all()
    assert np.isfinite(found[1:]).all()


def test_railed_channels_and_far_trials_are_treated_as_by_the_estimator(pipeline, eeg):
    x = eeg.copy()
    x[::2, 3] = np.random.default_rng(0).normal(0, 1e-7, x[::2, 3].shape)
    x[1::4, 5] *= 4
    expected = pipeline.model.predict_proba(x)
    np.testing.assert_allclose(pipeline.run(x), expected, atol=1e-3)
    assert expected[1::4].max() < 0.6


def test_the_file_describes_itself_and_not_this_computer(trirouter):
    onnx.checker.check_model(trirouter.path)
    facts = trirouter.facts
    assert (facts["ch_names"], facts["sfreq"], facts["n_times"]) == (NAMES, 160, 320)
    assert facts["classes"] == ["<droite>", "gauche"]
    assert facts["average_reference"]
    assert str(Path(mne_route.__file__).parent).encode() not in trirouter.path.read_bytes()


def test_the_graph_takes_a_denoiser_in_a_pipeline(train, eeg):
    steps = [EpochsToArray(tmin=0.1), BandRouteDenoiser(), CovarianceClassifier(picks=NAMES[:0:-1])]
    model, mask = make_pipeline(*steps).fit(train), np.eye(6, 8) == 0
    with torch.no_grad():
        found = Graph(steps, steps[0].layout_)(torch.tensor(eeg[:6]).float(), torch.tensor(mask))
    np.testing.assert_allclose(found, model.predict_proba(eeg[:6] * mask[..., None]), atol=1e-3)


def test_the_denoiser_in_both_precisions(train, eeg, tmp_path, capfd, caplog, monkeypatch):
    # Tracing takes nearly all the time, and is the same for both.
    traces, trace = [], onnx_export._trace

    def trace_once(*arguments):
        traces[:] = traces or [trace(*arguments)]
        return deepcopy(traces[0])

    monkeypatch.setattr(onnx_export, "_trace", trace_once)
    denoiser, mask = BandRouteDenoiser().fit(train), np.eye(*eeg.shape[:2]) == 0
    found = Exported(denoiser, tmp_path).run(eeg, mask)[mask]
    expected = np.asarray(denoiser.transform(eeg * mask[..., None]))[mask]
    np.testing.assert_allclose(found, expected, atol=0.02 * eeg.std())
    exported = Exported(denoiser, tmp_path, int8=True)
    assert capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert exported.path.stat().st_size < 3 * sum(p.numel() for p in denoiser.module_.parameters())
    found, clean = exported.run(eeg), simulate(1, effect=0.1).get_data()
    assert abs(20 * np.log10((found - clean).std() / (denoiser.transform(eeg) - clean).std())) < 0.3
    np.testing.assert_allclose(exported.run(eeg[:1])[0], found[0], atol=1e-3 * eeg.std())


@pytest.mark.parametrize(
    "model",
    [
        DMBEDNClassifier(attention="cbam", fusion="concat", l_freq=1, n_passes=1),
        DMBEDNClassifier(linear=False, n_passes=1),
        TriRouterClassifier(backbone=DMBEDNClassifier(), n_passes=1),
        TriRouterClassifier(linear=False, n_passes=1),
        CovarianceClassifier(paradigm="evoked"),
        CovarianceClassifier(paradigm="steady-state"),
    ],
)
@pytest.mark.filterwarnings("ignore:No class shows clear flicker")
def test_real_arithmetic_serves_the_other_architectures(train, model):
    module, x = model.fit(train).module_, torch.tensor(train.get_data()).float()
    with torch.no_grad():
        expected = module(x, torch.ones(x.shape[:2]))
        with RealArithmetic():
            torch.testing.assert_close(
                module(x, torch.ones(x.shape[:2])), expected, atol=1e-4, rtol=0
            )


def invert(matrices, floor):
    """Take the steps that are written into a file, with NumPy for ONNX's operators."""
    operators = SimpleNamespace(Add=np.add, Sub=np.subtract, Mul=np.multiply, MatMul=np.matmul)
    operators.Constant = lambda value: value.numpy()
    with patch.object(inverse, "op", operators):
        return inverse.write_inverse(matrices, floor)


@pytest.mark.parametrize("size", [1, 3, 64])
def test_products_invert_ill_conditioned_matrices(size):
    mixing = np.linalg.qr(np.random.default_rng(0).normal(size=(size, size)))[0]
    matrix = mixing * np.logspace(0, -6, size) @ mixing.T
    matrix /= np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    np.testing.assert_allclose(invert(matrix, 1e-6), np.linalg.inv(matrix), rtol=1e-4)


def test_no_eigenvalue_tips_the_steps_over():
    matrices = np.eye(2) + np.linspace(0, 0.9, 20_000)[:, None, None] * (1 - np.eye(2))
    assert abs(invert(matrices, 1e-8) @ matrices - np.eye(2)).max() < 1e-6


@given(st.integers(0, 1000), st.integers(0, 7), st.booleans(), st.floats(0.002, 0.1))
def test_the_graph_finds_the_railed_channels_that_the_estimators_do(eeg, seed, count, alike, size):
    rng, x = np.random.default_rng(seed), eeg[:6].copy()
    noise = rng.normal(0, size * 1e-5, (len(x), 1 if alike else count, x.shape[2]))
    x[:, rng.permutation(len(NAMES))[:count]] = noise
    present = rng.random(x.shape[:2]) > 0.2
    found = faults.find_railed(torch.tensor(x).float(), torch.tensor(present), 160.0)
    np.testing.assert_array_equal(found, find_railed(x, present, 160.0))


def test_refusals_leave_an_existing_file(train, tmp_path):
    path, y = tmp_path / "model.onnx", train.events[:, 2]
    path.write_text("earlier")
    with pytest.raises(NotFittedError):
        export_onnx(TriRouterClassifier(), path)
    with pytest.raises(TypeError, match="LinearDiscriminantAnalysis cannot be exported"):
        export_onnx(make_csp_lda().fit(train, y), path)
    with pytest.raises(TypeError, match="LooseElectrodeDetector cannot be exported"):
        export_onnx(make_pipeline(LooseElectrodeDetector(), BandRouteDenoiser()).fit(train), path)
    with pytest.raises(ValueError, match="at most 60 s"):
        export_onnx(BandRouteDenoiser(sfreq=160).fit(np.tile(train.get_data()[:1], 31)), path)
    fast = make_pipeline(EpochsToArray(1, sfreq=8000), BandRouteDenoiser())
    with pytest.raises(ValueError, match="8,000 by 8,000 matrix"):
        export_onnx(fast.fit(np.tile(train.get_data()[:1], 25)), path)
    with pytest.raises(FileNotFoundError, match="folder"):
        export_onnx(BandRouteDenoiser().fit(train), tmp_path / "absent" / "model.onnx")
    assert path.read_text() == "earlier"


def test_streams_need_neither_extra():
    code = (
        "import sys; from mne_route.deploy import StreamingDecoder; "
        "assert not {'onnx', 'onnxscript', 'mne_lsl'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
