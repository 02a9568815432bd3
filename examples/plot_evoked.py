"""
Evoked responses
================

Rare targets are told from other flashes by their P300, as electrodes go missing. One fit is
compared with xDAWN, which is trained again for every loss. The data are simulated.
"""

# %%
from mne_route import CovarianceClassifier, viz
from mne_route.datasets import simulate_evoked
from mne_route.evaluation import evaluate, make_xdawn

epochs = simulate_evoked(300, random_state=0)
model = CovarianceClassifier(paradigm="evoked", class_weight="balanced")
models = {"One fit": model, "xDAWN, refitted": make_xdawn("refit")}
scores = evaluate(models, epochs, cv=2, rates=[0, 0.25, 0.5, 0.75], n_draws=2)
viz.plot_robustness(scores, metric="balanced_accuracy")

# %%
# The strongest pattern lies over the simulated P300.
model.fit(epochs).plot_patterns(components=0)
