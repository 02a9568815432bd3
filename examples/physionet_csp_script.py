"""
Add it to an MNE CSP script
===========================

An ordinary script for hands against feet, on one person's real recordings from PhysioNet (Schalk
et al. 2004, ODC-By 1.0). MNE downloads 7.5 MB on first use.
"""

# %%
# The script that you have
# ------------------------
import matplotlib.pyplot as plt
import mne
from mne.datasets import eegbci
from mne.decoding import CSP
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

mne.set_log_level("warning")
paths = eegbci.load_data(1, [6, 10, 14], update_path=False)
raw = mne.concatenate_raws([mne.io.read_raw_edf(path, preload=True) for path in paths])
events, _ = mne.events_from_annotations(raw, {"T1": 1, "T2": 2})
window = {"tmin": 0, "tmax": 3.9, "baseline": None, "preload": True}

filtered = mne.Epochs(raw.copy().filter(8, 30), events, **window)
y = filtered.events[:, 2]
csp = make_pipeline(CSP(6, reg=1e-3), LinearDiscriminantAnalysis())
scores = {"CSP + LDA": cross_val_score(csp, filtered.get_data(tmin=0.5), y, cv=3)}

# %%
# What to add
# -----------
# Pass the Epochs themselves. The denoiser wants to see the wide band, so filter after it:
# ``EpochsToArray`` does that for CSP, and TriRouter chooses its own band.
from mne_route import BandRouteDenoiser, EpochsToArray, TriRouterClassifier

epochs = mne.Epochs(raw.copy().filter(1, None), events, **window)
pipelines = {
    "Denoiser, CSP + LDA": make_pipeline(BandRouteDenoiser(), EpochsToArray(8, 30, 0.5), csp),
    "Denoiser, TriRouter": make_pipeline(BandRouteDenoiser(), TriRouterClassifier(random_state=0)),
}
scores |= {name: cross_val_score(pipe, epochs, y, cv=3) for name, pipe in pipelines.items()}

# %%
# With 45 trials, differences of ten points can be luck.
for name, folds in scores.items():
    print(f"{name}: {folds.mean():.0%}")
_, axes = plt.subplots(figsize=(6, 2.5), layout="constrained")
axes.barh(list(scores), [100 * folds.mean() for folds in scores.values()])
axes.axvline(50, color="black", linestyle=":")
axes.set(xlabel="Accuracy (%); the dotted line is chance", xlim=(0, 100))
plt.show()
