"""Matrix products on tokens, by the faster of torch's two CPU libraries."""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, linear

# For fewer values than this, calling oneDNN costs more than it saves.
LARGE = 50_000


def project(tokens: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """Do ``torch.nn.functional.linear`` on tokens with four axes or more.

    torch gives products to MKL and dilated convolutions to oneDNN, which is twice as fast on AMD
    processors. With a kernel of one, dilation changes nothing else.
    """
    if torch.compiler.is_exporting() or torch.is_grad_enabled() or tokens.numel() < LARGE:
        return linear(tokens, weight, bias)
    image = tokens.flatten(2, -2).permute(0, 3, 1, 2)
    image = conv2d(image, weight[..., None, None], bias, dilation=2)
    return image.permute(0, 2, 3, 1).unflatten(2, tokens.shape[2:-1])


class Dense(nn.Linear):
    """A linear layer that uses :func:`project`."""

    def forward(self, tokens: Tensor) -> Tensor:
        """Map the last axis."""
        return project(tokens, self.weight, self.bias)
