import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold

from mne_route.evaluation import make_splits


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(2, 4), st.integers(2, 3), st.integers(0, 99))
def test_each_protocol_tests_every_trial_once_and_holds_out_what_it_says(n_subjects, n_days, seed):
    grid = np.indices((n_subjects, n_days, 2, 5)).reshape(4, -1)
    subjects, days, y, _ = np.random.default_rng(seed).permutation(grid, axis=1)
    for cv, same_subject, same_day in [
        ("within-day", True, True),
        (KFold(2), True, None),
        ("day-to-day", True, False),
        (GroupKFold(2), True, False),
        ("leave-one-subject-out", False, None),
    ]:
        splits = make_splits(cv, y, subjects=subjects, days=days)
        assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
        for train, test in splits:
            assert len(set(subjects[test])) == 1
            for values, same in ((subjects, same_subject), (days, same_day)):
                assert same is None or (np.isin(values[train], values[test]) == same).all()


def test_folds_keep_the_order_of_the_trials():
    assert [test.tolist() for _, test in make_splits(2, [0, 1] * 4)] == [[0, 1, 2, 3], [4, 5, 6, 7]]


@pytest.mark.parametrize(
    ("cv", "y", "days", "message"),
    [
        ("loso", "abab", None, "cv must be one of"),
        ("day-to-day", "abab", None, "subject 0 has one"),
        ("leave-one-subject-out", "abab", None, "two or more subjects"),
        ("day-to-day", "aabb", [1, 1, 2, 2], "tests 'a' but has no such trial"),
        (3, "aaabb", None, "2 of 'b'"),
        (2, "aaaa", None, "every trial is 'a'"),
        ([([0, 1, 2], [2, 3])], "abab", None, "tests on trials that it trains on"),
    ],
)
def test_impossible_splits_are_explained(cv, y, days, message):
    with pytest.raises(ValueError, match=message):
        make_splits(cv, list(y), days=days)
