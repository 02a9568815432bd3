"""Start a fit from a saved classifier."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..gate.names import check_same_scheme, locate
from ..model_files import load
from ..nn.front_end import FrontEnd


def load_source(path: Any, kind: type) -> Any:
    """Open the classifier saved at ``path``, alone or as a pipeline's last step; None for None."""
    if path is None:
        return None
    model = load(path)
    source = model[-1] if hasattr(model, "steps") else model
    if not isinstance(source, kind):
        raise ValueError(f"pretrained holds a {type(source).__name__}, not a {kind.__name__}.")
    return source


def inherit_readout(
    source: Any, front_end: FrontEnd, ch_names: list[str], classes: np.ndarray
) -> tuple[Tensor, Tensor]:
    """Express the source's read-out on another front end's features.

    Views are matched by name and are defined in hertz and seconds, so the rate plays no part.

    Returns
    -------
    readout : Tensor, shape (n_source_classes, n_features)
    match : Tensor, shape (n_source_classes, n_classes)
        1 where two classes have the same label.
    """
    check_same_scheme(source.ch_names_, ch_names)
    index = torch.tensor(locate(ch_names, source.ch_names_))
    old: FrontEnd = source.module_.front_end
    blocks = zip(old.views, old.split_blocks(source.module_.view_readout()), strict=True)
    patterns = [p for views, part in blocks for p in views.restrict_patterns(part, index).unbind(1)]
    by_name = dict(zip(old.view_names, patterns, strict=True))
    readout = torch.zeros(len(source.classes_), sum(front_end.view_sizes))
    views = [view for block in front_end.split_blocks(readout) for view in block.unbind(1)]
    for name, view in zip(front_end.view_names, views, strict=True):
        if name in by_name:
            shared = min(view.shape[-1], by_name[name].shape[-1])
            view[..., :shared] = by_name[name][..., :shared]
    match = [[old == new for new in classes.tolist()] for old in source.classes_.tolist()]
    return readout, torch.tensor(match).float()
