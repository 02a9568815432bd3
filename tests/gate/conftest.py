import numpy as np
import pytest

import mne_route


@pytest.fixture(
    scope="session",
    params=[
        "TriRouterClassifier",
        "DMBEDNClassifier",
        "BandRouteDenoiser",
        "EpochsToArray",
        "LogBandpower",
    ],
)
def Estimator(request):
    return getattr(mne_route, request.param)


@pytest.fixture(scope="session")
def output(Estimator, simulate):
    """Give a fitted estimator's result for some input, scaled to be of order 1."""
    model = Estimator().fit(simulate(40))
    if hasattr(model, "predict_proba"):
        return model.predict_proba
    scale = 1 if Estimator is mne_route.LogBandpower else 1e4
    return lambda X: np.asarray(model.transform(X)) * scale
