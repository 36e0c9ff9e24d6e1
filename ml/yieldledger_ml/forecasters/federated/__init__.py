"""The hierarchical model, with a part that several members learn together. No I/O is here."""

from yieldledger_ml.forecasters.federated.model import Federated, with_federation

__all__ = ["Federated", "with_federation"]
