"""
Choose a small cap
==================

One fit predicts from any subset of its electrodes, so trying many caps is cheap. The data
are simulated: the two classes differ near C3 and C4.
"""

# %%
from mne_route import CovarianceClassifier, viz
from mne_route.datasets import simulate_motor_imagery
from mne_route.evaluation import electrode_importance, select_electrodes

epochs = simulate_motor_imagery(150, random_state=0)

# %%
# What losing each electrode costs. Neighbours stand in for one another, so the costs are small.
importance = electrode_importance(CovarianceClassifier(), epochs, cv=3)
viz.plot_electrode_importance(importance)

# %%
# The best caps of two, four and six electrodes. Each fold chooses on its training trials and is
# scored on others; where the folds disagree, the trials are too few to choose.
caps = select_electrodes(CovarianceClassifier(), epochs, sizes=[2, 4, 6], cv=3)
print(caps.round(2).to_string(index=False))
