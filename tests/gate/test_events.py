"""Classes are matched by name."""

import mne
import numpy as np
import pytest
from sklearn.pipeline import make_pipeline

from mne_route import EpochsToArray
from mne_route.evaluation import RepairedClassifier, make_tangent_space
from mne_route.gate import fit_layout


def recode(epochs, **event_id):
    """Give the first class the first name and code, and the second the second."""
    events = epochs.events.copy()
    events[:, 2] = np.array(list(event_id.values()))[events[:, 2] - 1]
    return mne.EpochsArray(epochs.get_data(), epochs.info, events, event_id=event_id)


@pytest.mark.parametrize(
    ("first", "second", "codes"),
    [
        ({"L": 1, "R": 2}, {"L": 2, "R": 1}, [1, 2]),
        ({"L": 1, "R": 2}, {"L": 2, "R": 3}, [1, 2]),
        ({"L": 1, "R": 2}, {"fists": 1, "feet": 2}, [3, 4]),
        ({"L": 1, "R": 2}, {"fists": 7, "R": 1}, [7, 2]),
        ({"L": 1, "R": 2}, {"1": 1, "2": 2}, [1, 2]),
        ({"1": 1, "2": 2}, {"L": 1, "R": 2}, [1, 2]),
        ({"2": 1, "3": 2}, {"1": 1, "2": 2}, [3, 1]),
    ],
)
def test_a_name_has_one_code(calibration, first, second, codes):
    pieces = [recode(calibration, **event_id) for event_id in (first, second)]
    expected = np.array(codes)[calibration.events[:, 2] - 1].tolist()
    assert fit_layout(pieces)[1].codes[40:].tolist() == expected
    assert fit_layout(pieces[0])[0].conform(pieces[1]).codes.tolist() == expected


def test_runs_with_swapped_codes_are_fitted_and_scored_by_name(Classifier, calibration, held_out):
    swap = {"left_hand": 2, "right_hand": 1}
    model = make_pipeline(EpochsToArray(), Classifier(random_state=0))
    model.fit([calibration[:20], recode(calibration[20:], **swap)])
    assert model[-1].event_id_ == calibration.event_id
    assert model.score(recode(held_out, **swap)) == model.score(held_out) > 0.85


def test_scoring_on_events_needs_the_models_classes(calibration, held_out):
    names = np.array(["left_hand", "right_hand"])[calibration.events[:, 2] - 1]
    for y in (None, names):
        model = RepairedClassifier(make_tangent_space()).fit(calibration, y)
        assert model.score(held_out) > 0.85
        with pytest.raises(ValueError, match=r"'T1', 'T2'.*none of.*'left_hand', 'right_hand'"):
            model.score(recode(held_out, T1=1, T2=2))
