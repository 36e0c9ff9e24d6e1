"""What all the plots of one explanation share."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from matplotlib.axes import Axes

from yieldledger_ml.plotting import BLUE, ORANGE, chart

MODELS = {"stack": ("The stack", BLUE), "network": ("The network alone", ORANGE)}


@dataclass(frozen=True)
class Canvas:
    folder: Path
    year: int
    unit: str | None
    synthetic: bool
    drivers_matter: bool

    def measured(self, label: str) -> str:
        return f"{label} ({self.unit})" if self.unit else label

    def pair(
        self, name: str, title: str, height: float = 4.6, shared: bool = True
    ) -> AbstractContextManager[list[Axes]]:
        """Two axes, side by side, for the file `name`."""
        return chart(
            self.folder / f"{name}.png",
            title,
            columns=2,
            size=(10, height),
            synthetic=self.synthetic,
            share_x=shared,
            share_y=shared,
        )

    def of_drivers(
        self, name: str, title: str, rows: int, shared: bool = True
    ) -> AbstractContextManager[list[Axes]]:
        """The same for a list of drivers, which may be mistaken for causes."""
        warning = "\nThe predictors have shown no skill, so these effects may be noise"
        title += "" if self.drivers_matter else warning
        return self.pair(name, title, 2.2 + 0.24 * rows, shared)
