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


def test_forward_never_trains_on_the_future():
    y, subjects = np.arange(60) % 2, np.arange(60) // 30
    days = np.r_[np.repeat([2, 10, 1], 10), np.zeros(30, int)]
    times = np.r_[np.arange(30), np.arange(30)[::-1]]
    splits = make_splits("forward", y, subjects=subjects, days=days, times=times)
    assert [(set(days[a]), set(days[b])) for a, b in splits[:2]] == [({1}, {2}), ({1, 2}, {10})]
    assert [(len(a), len(b)) for a, b in splits[2:]] == [(12, 6), (18, 6), (24, 6)]
    assert all(times[a].max() < times[b].min() and a.min() >= 30 for a, b in splits[2:])
    named = make_splits("forward", y[:20], days=np.repeat(["day 9", "day 10"], 10))
    assert named[0][1].tolist() == list(range(10, 20))


def test_a_plain_splitter_is_given_the_days():
    class LastDay:
        def split(self, X, y=None, groups=None):
            yield groups < groups.max(), groups == groups.max()

    ((_, test),) = make_splits(LastDay(), [0, 1] * 3, days=[1, 1, 3, 3, 2, 2])
    assert test.tolist() == [2, 3]
