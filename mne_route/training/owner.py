"""An estimator's ``net_``."""

from typing import Any


class NetOwner:
    """Gives ``net_``, which ``fit`` sets and a loaded model rebuilds only when it is asked for.

    So prediction never pays for importing skorch and torch's optimisers.
    """

    loss_curve_: list[float]

    @property
    def net_(self) -> Any:
        """The ``skorch.NeuralNet`` that holds ``module_``."""
        if "loss_curve_" not in vars(self):
            raise AttributeError(f"This {type(self).__name__} has no net_ before it is fitted.")
        if vars(self).get("net_") is None:
            self.net_ = net = self._rebuild_net()
            for number, loss in enumerate(self.loss_curve_, 1):
                net.history.append({"batches": [], "epoch": number, "train_loss": loss})
        return vars(self)["net_"]

    @net_.setter
    def net_(self, net: Any) -> None:
        vars(self)["net_"] = net

    @net_.deleter
    def net_(self) -> None:
        del vars(self)["net_"]

    def _rebuild_net(self) -> Any:
        """Wrap ``module_`` in a net with an empty history."""
        raise NotImplementedError
