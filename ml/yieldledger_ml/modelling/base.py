"""The model's first stage: each zone's level, the linear response, and the trees."""

from dataclasses import dataclass

import numpy as np

from yieldledger_ml.arrays import Array
from yieldledger_ml.data.guards import Selection, select
from yieldledger_ml.data.panel import Panel
from yieldledger_ml.modelling.inputs import Evidence
from yieldledger_ml.modelling.linear import Linear
from yieldledger_ml.modelling.trees import TREES, Trees

MIN_TREE_ROWS = 30


@dataclass(frozen=True)
class Base:
    """Fitted on the years before `year`, with what it predicted for `year` in the yield's unit.

    The network of every later year trains on these predictions, so each is made once.
    """

    year: int
    selection: Selection
    linear: Linear
    trees: Trees | None
    """They predict what the line leaves. There are none without predictors or rows to split."""
    naive: Array
    plain_level: Array
    """The level from earlier yields alone."""
    level: Array
    """The level with earlier seasons' weather taken out."""
    response: Array
    """What the line adds to `level`."""
    corrections: Array
    """What each tree model adds to the line, of shape (zones, 4)."""


def fit_base(panel: Panel, year: int, seed: int = 0) -> Base:
    known = panel.known_in(year)
    selection = select(known)
    evidence = Evidence.of(known, selection)
    history, anomalies = evidence.history, evidence.anomalies.values
    linear = Linear.fit(history, anomalies)
    rows = anomalies[:, :-1][history.evidence]
    residuals = linear.residuals(history, anomalies)[history.evidence]
    splittable = len(rows) >= MIN_TREE_ROWS and np.ptp(residuals) and np.ptp(rows, 0).any()
    trees = Trees.fit(rows, residuals, seed) if selection.varying and splittable else None
    corrections = trees.predict(anomalies[:, -1]) if trees else np.zeros(len(TREES))
    nothing = anomalies[..., :0]
    return Base(
        year=year,
        selection=selection,
        linear=linear,
        trees=trees,
        naive=history.naive,
        plain_level=Linear.fit(history, nothing).level(history, nothing),
        level=linear.level(history, anomalies),
        response=history.scale * (anomalies[:, -1] @ linear.weights),
        corrections=history.scale[:, None] * corrections,
    )
