import mne
import numpy as np
import pytest

from mne_route.gate.splices import find_stretches


def stretches(onset, duration, text):
    raw = mne.io.RawArray(np.zeros((1, 1000)), mne.create_info(1, 100, "eeg"), first_samp=250)
    raw.set_annotations(mne.Annotations(onset, duration, text))
    return [(run.start, run.stop) for run in find_stretches(raw)]


@pytest.mark.parametrize(
    "text",
    ["boundary", "New Segment/", "EDGE boundary", "BAD boundary", "Comment/boundary", "32766"],
)
@pytest.mark.parametrize("onset", [3, 2.995])
def test_each_programs_mark_is_a_break(text, onset):
    assert stretches(onset, 2, text) == [(0, 300), (300, 1000)]


@pytest.mark.parametrize("text", ["edges", "boundary_left", "BAD_blink", "face/boundary"])
def test_other_annotations_are_not(text):
    assert stretches(3, 2, text) == [(0, 1000)]


def test_a_padded_pause_has_two_ends():
    assert stretches(3, 2, "BAD_ACQ_SKIP") == [(0, 300), (300, 500), (500, 1000)]
