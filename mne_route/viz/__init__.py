"""Plots of results, and of what the models do inside."""

from .denoising import plot_denoised_spectra, plot_denoised_traces, plot_gates
from .dmbedn import (
    plot_embeddings,
    plot_fusion_correlation,
    plot_fusion_weights,
    plot_gabor_filters,
)
from .results import plot_confusion, plot_paired, plot_robustness
from .scalp import plot_completed_band_power, plot_electrode_importance
from .trirouter import plot_router_weights

__all__ = [
    "plot_completed_band_power",
    "plot_confusion",
    "plot_denoised_spectra",
    "plot_denoised_traces",
    "plot_electrode_importance",
    "plot_embeddings",
    "plot_fusion_correlation",
    "plot_fusion_weights",
    "plot_gabor_filters",
    "plot_gates",
    "plot_paired",
    "plot_robustness",
    "plot_router_weights",
]
