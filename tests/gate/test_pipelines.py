import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from mne_route import EpochsToArray
from mne_route.evaluation import make_csp_lda
from mne_route.gate import list_steps, reach_classifier


def test_nested_pipelines_and_searches_are_unwrapped(calibration):
    search = GridSearchCV(make_csp_lda(), {"csp__nfilter": [2]}, cv=2)
    model = make_pipeline(make_pipeline(EpochsToArray(4), "passthrough"), search)
    assert list_steps(model)[-2].nfilter == 6
    calibration.info["bads"] = ["Fz"]
    model.fit(calibration, calibration.events[:, 2])
    assert list_steps(model)[-2].nfilter == 2
    last, X = reach_classifier(model, "predict_proba", calibration)
    assert_allclose(last.predict_proba(X), model.predict_proba(calibration))
    with pytest.raises(TypeError, match="LinearDiscriminantAnalysis lacks"):
        reach_classifier(model, "get_embeddings")
