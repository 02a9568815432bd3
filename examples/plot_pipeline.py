"""
Denoise and decode in two steps
===============================

The pipeline takes Epochs and needs no arguments. The data are simulated, with blinks and muscle.
"""

# %%
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline

from mne_route import BandRouteDenoiser, TriRouterClassifier
from mne_route.datasets import simulate_motor_imagery

epochs = simulate_motor_imagery(90, n_classes=3, blinks=0.3, muscle=0.3, random_state=0)
y = epochs.events[:, 2]

pipe = make_pipeline(BandRouteDenoiser(), TriRouterClassifier(random_state=0))
predicted = cross_val_predict(pipe, epochs, y, cv=3)
print(f"Accuracy on simulated trials: {(predicted == y).mean():.0%} (chance 33%)")

ConfusionMatrixDisplay.from_predictions(y, predicted, display_labels=list(epochs.event_id))

# %%
# A fitted pipeline reads new trials by channel name. It does not mind another order, or electrodes
# that are marked bad or are gone.
pipe.fit(epochs[:60], y[:60])
later = epochs[60:].reorder_channels(epochs.ch_names[::-1]).drop_channels(["Fz", "C1"])
later.info["bads"] = ["C3", "CP2"]
print(f"With four electrodes missing: {pipe.score(later, y[60:]):.0%}")
