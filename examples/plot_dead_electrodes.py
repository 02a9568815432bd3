"""
Dead electrodes
===============

One TriRouter fit is scored as electrodes go missing, beside a tangent-space model that is either
given splines or trained again for every loss. The data are simulated.
"""

# %%
from mne_route import TriRouterClassifier, viz
from mne_route.datasets import simulate_motor_imagery
from mne_route.evaluation import evaluate, make_tangent_space

epochs = simulate_motor_imagery(90, random_state=0)
models = {
    "TriRouter": TriRouterClassifier(),
    "Tangent space, splines": make_tangent_space("spline"),
    "Tangent space, refitted": make_tangent_space("refit"),
}
scores = evaluate(models, epochs, cv=3, rates=[0, 0.25, 0.5, 0.75, 0.9], n_draws=3)
viz.plot_robustness(scores)

# %%
# The router moves its trust from path to path as more is missing.
model = TriRouterClassifier(random_state=0).fit(epochs[:60])
viz.plot_router_weights(model)

# %%
# The compensation path estimates the band power under the lost electrodes.
viz.plot_completed_band_power(model, epochs[60:], ["C3", "C1", "CP3"])
