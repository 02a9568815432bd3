"""The models that the decoding benchmarks compare, by name."""

from functools import partial
from itertools import combinations

from sklearn.pipeline import make_pipeline

from mne_route import BandRouteDenoiser, CovarianceClassifier, DMBEDNClassifier, TriRouterClassifier
from mne_route.evaluation import make_csp_lda, make_tangent_space
from mne_route.nn.dmbedn import BRANCHES
from mne_route.nn.trirouter import PATHS


def _variants(name, classifier, settings):
    return {
        f"{name} {key}={'+'.join(map(str, value)) if isinstance(value, tuple) else value}": partial(
            classifier, **{key: value}
        )
        for key, values in settings.items()
        for value in values
    }


def _subsets(names):
    return [*combinations(names, 1), *combinations(names, 2)]


def make_denoised(random_state):
    return make_pipeline(BandRouteDenoiser(), TriRouterClassifier(random_state=random_state))


OURS = {
    "covariance": CovarianceClassifier,
    "trirouter": TriRouterClassifier,
    "dmbedn": DMBEDNClassifier,
    "pipeline": make_denoised,
    "trirouter-alone": partial(TriRouterClassifier, linear=False),
    "dmbedn-alone": partial(DMBEDNClassifier, linear=False),
    "covariance-slow": partial(CovarianceClassifier, l_freq=1),
}
BASELINES = {
    "csp-spline": partial(make_csp_lda, "spline"),
    "tangent-spline": partial(make_tangent_space, "spline"),
    "tangent-filled": partial(make_tangent_space, "fill"),
    "tangent-refit": partial(make_tangent_space, "refit"),
}
ABLATIONS = _variants(
    "trirouter-alone",
    OURS["trirouter-alone"],
    {
        "paths": _subsets(PATHS),
        "routing": ["validation", "prior", "uniform"],
        "completion_weight": [0],
    },
) | _variants(
    "dmbedn-alone",
    OURS["dmbedn-alone"],
    {
        "branches": _subsets(BRANCHES),
        "n_windows": [1],
        "learn_gabor": [False],
        "band_attention": [False],
        "fusion": ["mean", "concat", "fixed", "global"],
        "attention": ["none", "se", "cbam", "multi-head"],
    },
)


def make_model(name, seed):
    return BASELINES[name]() if name in BASELINES else (OURS | ABLATIONS)[name](random_state=seed)
