"""The parts of the classifiers' docstrings that they share."""

from ..gate.docs import SHARED_DOCS, fill_doc

__all__ = ["fill_doc"]

_PARTS = {
    "band": """
        l_freq, h_freq : float | "auto" | None
            The band to decode, in Hz; None is no limit. ``"auto"`` is the paradigm's: 4 to 40 Hz
            for rhythms, since slower waves carry eye movements and responses to the cue;
            0.5 to 20 Hz for evoked responses; 4 to 90 Hz for flicker.
        paradigm : {"rhythm", "evoked", "steady-state"}
            What tells the classes apart: the power of rhythms, as in motor imagery; responses that
            are locked to the event, such as the P300; or responses to flicker.""",
    "training": """
        n_passes : int | None
            Passes over the training trials (skorch's epochs). None suits their number.
        lr : float | None
            The first learning rate, which falls along a cosine. None suits the network.
        batch_size : int
        optimizer : type | None
            A ``torch.optim`` class. None is AdamW.
        callbacks : list of skorch.callbacks.Callback | None
            Such as ``EarlyStopping`` and ``Checkpoint``. With any, the held-out training trials
            stay out to the end and give ``valid_loss``; without, they join the last passes.
        device : str
            Where to train: ``"auto"``, ``"cpu"`` or ``"cuda"``. Prediction runs on the CPU.
        verbose : bool | str | int | None
            MNE's log level. A long fit shows a progress bar at ``"info"``.""",
    "linear": """
        linear : bool
            Whether the linear model of :class:`CovarianceClassifier` joins the network. False is
            the paper's network alone, which needs hundreds of trials.""",
    "fitting": """
        class_weight : "balanced" | dict | None
            As in scikit-learn. ``"balanced"`` suits a rare class that matters as much.
        max_shift : float
            For sliding windows: train on crops shifted by up to this many seconds either way. The
            model's window is then that much shorter than the training trials at each end.
        pretrained : path-like | None
            A file from :func:`mne_route.save` to fine-tune.
        random_state : int | RandomState | None
            Seeds everything.""",
    "fitted": """
        classes_ : ndarray, shape (n_classes,)
        band_ : tuple of float
            The band in use: what was asked for, less what the training data lacked.
        frequencies_ : ndarray, shape (n_classes,)
            With ``paradigm="steady-state"``, each class's flicker in Hz; NaN if none is clear.
        module_ : torch.nn.Module
            What ``predict`` calls.""",
    "trained": """
        net_ : skorch.NeuralNet
            Holds ``module_``, and one row of ``history`` for each pass.
        loss_curve_ : list of float
        network_weight_ : float
            The network's share beside the linear model, from 0 to 1, by held-out training trials.
        bands_ : dict
            Name and edges of the classical rhythms within ``band_``.""",
}
SHARED_DOCS.update(_PARTS)
