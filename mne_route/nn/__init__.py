"""Plain torch modules, with no MNE or scikit-learn."""
