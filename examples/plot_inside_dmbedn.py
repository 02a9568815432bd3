"""
Inside DMB-EDN
==============

The fusion weights, the Gabor filters and the trial embeddings of a fitted model, on simulated
trials that it has not seen.
"""

# %%
from mne_route import DMBEDNClassifier, viz
from mne_route.datasets import simulate_motor_imagery

epochs = simulate_motor_imagery(320, n_classes=4, effect=0.3, random_state=0)
train, test = epochs[:200], epochs[200:]
model = DMBEDNClassifier(linear=False, n_passes=16, random_state=0).fit(train)
print(f"Accuracy on simulated trials: {model.score(test):.0%}")

# %%
# Each trial weighs the three branches for itself.
viz.plot_fusion_weights(model, test)
viz.plot_fusion_correlation(model, test)

# %%
viz.plot_gabor_filters(model)

# %%
viz.plot_embeddings(model, test)
