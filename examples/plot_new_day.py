"""
From calibration to a later day
===============================

A model is calibrated on one day. On a later one two electrodes read twice as loud. Decoded one
by one, the trials fall to chance, and the model says so. Re-centred on the trials before them, they
recover without a label. All data are simulated.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np

from mne_route import CovarianceClassifier, RunningDecoder
from mne_route.datasets import simulate_motor_imagery

calibration = simulate_motor_imagery(60, effect=0.35, random_state=0)
model = CovarianceClassifier().fit(calibration)

later = simulate_motor_imagery(80, effect=0.35, random_state=1)
later.apply_function(lambda x: 2 * x, picks=["C3", "C1"])
X, y = later.get_data(), later.events[:, 2]

# %%
# Decode the later day
# --------------------
# The first call warns that the trials are far from the calibration. The second is what
# ``mne_route.replay``, streams and ``mne-route predict`` do.
sessions = {
    "Each trial alone": RunningDecoder(model, recentre=False).decode(X),
    "Re-centred": RunningDecoder(model).decode(X),
}

fig, (top, bottom) = plt.subplots(2, sharex=True, figsize=(7, 4.5), layout="constrained")
for name, decoded in sessions.items():
    top.plot(decoded.distances, label=f"{name}: {np.mean(decoded.labels == y):.0%} right")
    bottom.plot(decoded.probabilities[np.arange(len(y)), y - 1], ".")
top.axhline(1, color="black", linestyle=":")
top.set(ylabel="Distance from\nthe calibration", title="A simulated later day")
top.legend()
bottom.set(xlabel="Trial", ylabel="Probability of\nthe true class", ylim=(-0.05, 1.05))
plt.show()

# %%
# With labels
# -----------
# Where feedback tells the true class, the model itself can learn from the new trials.
model.partial_fit(X[:20], y[:20])
print(f"After 20 labelled trials: {model.score(X[20:], y[20:]):.0%}")
