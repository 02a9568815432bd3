"""The networks do the work, and skorch is really there."""

import pickle
from copy import deepcopy

import numpy as np
import pytest
import skorch
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skorch.callbacks import Callback, Checkpoint, EarlyStopping, EpochScoring, LRScheduler

from mne_route import CovarianceClassifier, load, save


def make_locked(n_epochs):
    """Simulate classes with equal covariances, told apart by the sign of a burst at 12 Hz."""
    rng, times = np.random.default_rng(0), np.arange(128) / 128
    y = rng.permutation(n_epochs) % 2
    burst = np.sin(2 * np.pi * 12 * times) * np.exp(-(((times - 0.4) / 0.15) ** 2))
    return rng.normal(size=(n_epochs, 3, 128)) + (2 * y - 1)[:, None, None] * burst / 2, y


def test_the_network_alone_learns_by_gradient_steps(Classifier, simulate):
    train, test = simulate(80), simulate(100, random_state=1)
    model = Classifier(linear=False, n_passes=30, random_state=0)
    assert model.fit(train).score(test) > 0.9
    assert (model.module_.linear, model.network_weight_) == (None, 1)
    assert model.loss_curve_[-1] < 0.8 * model.loss_curve_[0]
    assert model.set_params(lr=0).fit(train).score(test) < 0.62


def test_the_network_gets_the_say_where_it_sees_what_covariances_miss(Classifier):
    X, y = make_locked(340)
    assert CovarianceClassifier(sfreq=128).fit(X[:140], y[:140]).score(X[140:], y[140:]) < 0.62
    model = Classifier(sfreq=128, n_passes=12, random_state=0).fit(X[:140], y[:140])
    assert model.score(X[140:], y[140:]) > 0.9
    assert model.network_weight_ > 0.4


def test_held_out_trials_take_the_say_from_a_useless_network(Classifier, simulate):
    epochs = simulate(200, ch_names=3)
    trained, useless = (
        Classifier(n_passes=n_passes, lr=lr, random_state=0).fit(epochs).network_weight_
        for n_passes, lr in ((12, None), (1, 0))
    )
    assert useless < 0.7 * trained


def test_few_trials_get_few_steps_and_the_linear_models_answer(classifier, calibration, held_out):
    assert len(classifier.loss_curve_) <= 4
    assert classifier.network_weight_ < 0.1
    linear = CovarianceClassifier().fit(calibration)
    assert_allclose(classifier.predict_proba(held_out), linear.predict_proba(held_out), atol=0.1)


def test_net_holds_the_module_that_predicts(classifier, held_out, tmp_path):
    save(classifier, tmp_path / "model")
    for model in (
        deepcopy(classifier),
        pickle.loads(pickle.dumps(classifier)),
        load(tmp_path / "model"),
    ):
        assert isinstance(model.net_, skorch.NeuralNet)
        assert model.net_.module_ is model.module_
        assert model.net_.history[:, "train_loss"] == classifier.loss_curve_
        from_net = model.net_.predict_proba(held_out.get_data().astype("f4"))
        assert_allclose(from_net, model.predict_proba(held_out), atol=1e-4)


def test_hooks_fire_in_training_and_prediction(Classifier, calibration, held_out):
    calls = []

    class Listen(Callback):
        def on_train_begin(self, net, **kwargs):
            for name, module in net.module_.named_modules():
                module.register_forward_hook(lambda *_, name=name: calls.append(name))

    model = Classifier(n_passes=1, callbacks=[Listen()]).fit(calibration)
    weighted = {n for n, m in model.module_.named_modules() if list(m.parameters(recurse=False))}
    assert set(calls) >= weighted | {""}
    calls.clear()
    model.predict(held_out.drop_channels("C3"))
    assert set(calls) >= weighted | {"", "features", "linear"}


def test_training_options_reach_skorch(Classifier, calibration):
    schedule = LRScheduler("StepLR", step_size=1, gamma=0.5)
    options = {"lr": 0.04, "batch_size": 8, "optimizer": torch.optim.SGD, "n_passes": 3}
    net = (
        Classifier(callbacks=[schedule, EpochScoring("accuracy")], **options).fit(calibration).net_
    )
    assert isinstance(net.optimizer_, torch.optim.SGD)
    assert net.history[:, "train_batch_count"] == [4, 4, 4]
    assert_allclose(net.history[:, "event_lr"], [0.04, 0.02, 0.01])
    assert 0 <= net.history[-1, "accuracy"] <= 1


def test_held_out_trials_join_the_last_passes(Classifier, calibration):
    history = Classifier(n_passes=5).fit(calibration).net_.history
    sizes = [sum(batch.get("train_batch_size", 0) for batch in row["batches"]) for row in history]
    assert (sizes[0], sizes[-1]) == (32, 40)
    assert ["valid_loss" in row for row in history] == [size == 32 for size in sizes]


def test_early_stopping_and_checkpoints(Classifier, calibration, tmp_path):
    y = np.random.default_rng(0).permutation(calibration.events[:, 2])
    callbacks = [Checkpoint(dirname=tmp_path, load_best=True), EarlyStopping(patience=3)]
    model = Classifier(linear=False, n_passes=60, callbacks=callbacks, random_state=0)
    assert len(model.fit(calibration, y).loss_curve_) < 30
    best = torch.load(tmp_path / "params.pt")
    for name, weights in model.module_.named_parameters():
        assert torch.equal(weights, best[name])
    save(model, tmp_path / "model")
    assert load(tmp_path / "model").callbacks is None


def test_ctrl_c_is_not_taken_for_early_stopping(Classifier, calibration):
    class Interrupt(Callback):
        def on_batch_end(self, net, **kwargs):
            raise KeyboardInterrupt

    model = Classifier(callbacks=[Interrupt()])
    with pytest.raises(KeyboardInterrupt):
        model.fit(calibration)
    assert not hasattr(model, "net_")


def test_a_model_saved_for_a_gpu_predicts_without_one(classifier, held_out, tmp_path):
    save(deepcopy(classifier).set_params(device="cuda"), tmp_path / "model")
    model = load(tmp_path / "model")
    assert_array_equal(model.predict_proba(held_out), classifier.predict_proba(held_out))
    assert model.net_.device == "cpu"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_random_state_seeds_a_gpu(Classifier, calibration, held_out):
    state = torch.cuda.get_rng_state()
    first, second, other = (
        Classifier(linear=False, n_passes=10, device="cuda", random_state=seed).fit(calibration)
        for seed in (0, 0, 1)
    )
    assert torch.equal(torch.cuda.get_rng_state(), state)
    assert_allclose(first.predict_proba(held_out), second.predict_proba(held_out), atol=1e-4)
    assert not np.allclose(first.predict_proba(held_out), other.predict_proba(held_out), atol=1e-3)
    states = first.net_.optimizer_.state.values()
    assert not any(value.is_cuda for state in states for value in state.values())
