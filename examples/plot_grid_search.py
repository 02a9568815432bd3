"""
Search over our models and the baselines
========================================

One grid turns the denoiser on and off, and swaps the classifier. The data are simulated.
"""

# %%
import matplotlib.pyplot as plt
import mne
import pandas as pd
from mne.decoding import CSP
from pyriemann.classification import MDM
from pyriemann.estimation import Covariances
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

from mne_route import BandRouteDenoiser, DMBEDNClassifier, EpochsToArray, TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery

mne.set_log_level("warning")
epochs = simulate_motor_imagery(60, blinks=0.5, muscle=0.5, random_state=0)

# %%
# ``EpochsToArray`` lets CSP and pyriemann take Epochs under cross-validation.
classifiers = {
    "TriRouter": TriRouterClassifier(random_state=0),
    "DMB-EDN": DMBEDNClassifier(random_state=0),
    "CSP + LDA": make_pipeline(EpochsToArray(8, 30, 0.5), CSP(4), LinearDiscriminantAnalysis()),
    "MDM": make_pipeline(EpochsToArray(8, 30, 0.5), Covariances("oas"), MDM()),
}
pipe = Pipeline([("denoise", BandRouteDenoiser()), ("decode", classifiers["TriRouter"])])
grid = {"decode": list(classifiers.values()), "denoise": ["passthrough", BandRouteDenoiser()]}
search = GridSearchCV(pipe, grid, cv=3, refit=False).fit(epochs, epochs.events[:, 2])

accuracy = 100 * search.cv_results_["mean_test_score"].reshape(-1, 2)
table = pd.DataFrame(accuracy, list(classifiers), ["as recorded", "denoised"])
print(table.round(1))

# %%
# The winner's score flatters it, because it was chosen on these trials. To report it, put the whole
# search inside ``cross_val_score``.
table.plot.bar(rot=0, ylabel="Accuracy on simulated trials (%)", ylim=(0, 115)).legend(ncols=2)
plt.show()
