"""One object for what is to be fitted or tested: the data, the task, the forecaster, the years."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self, Unpack

from yieldledger import InputError, StoredFederation, Workspace, scope_of
from yieldledger_ml.data.panel import Panel, dated_name
from yieldledger_ml.data.season import Season
from yieldledger_ml.data.task import Task, TaskOptions, several
from yieldledger_ml.data.verified import Verified, verified
from yieldledger_ml.evaluation.walk import last_years
from yieldledger_ml.forecasters.base import Forecaster
from yieldledger_ml.forecasters.registry import named, shared_model
from yieldledger_ml.forecasters.settings import DEFAULTS, Settings


class ExperimentOptions(TaskOptions, total=False):
    """The keywords that every function which fits a model takes."""

    forecaster: object
    """`pool`, `paper` or any member, or a scikit-learn regressor, itself or as `MODULE:OBJECT`.

    By default it is the pool, unless `settings` shape the paper's network.
    """
    federation: StoredFederation | None
    """From `yieldledger.load_federation`. It joins the pool as `federated`, and sets the season."""
    settings: Settings
    test_years: int | None
    """How many of the last years to forecast. Up to ten by default."""
    as_of: int | None
    """The ledger's height at which to read the datasets."""


@dataclass(frozen=True)
class Experiment:
    datasets: tuple[str, ...]
    task: Task
    forecaster: Forecaster
    settings: Settings = DEFAULTS
    test_years: int | None = None
    as_of: int | None = None
    federation: StoredFederation | None = None

    @classmethod
    def of(
        cls,
        datasets: "Self | str | Iterable[str]",
        target: str | None = None,
        **options: Unpack[ExperimentOptions],
    ) -> Self:
        """Check a request. An experiment stands for itself, so functions take either."""
        if isinstance(datasets, Experiment):
            if target or options:
                raise TypeError("An experiment already has its target and options.")
            return datasets
        if target is None:
            raise TypeError("Name the target: the column of yields.")
        settings = options.pop("settings", DEFAULTS)
        federation = options.pop("federation", None)
        shared = federation.content if federation else None
        forecaster = chosen(options.pop("forecaster", None), settings, shared)
        test_years, as_of = options.pop("test_years", None), options.pop("as_of", None)
        if federation:
            options["months"] = options.get("months") or federation.task.months
            options["until"] = options.get("until") or federation.task.until
        if federation and as_of is not None and as_of < federation.height:
            raise InputError("federation-too-late", finished=federation.height, height=as_of)
        task = Task.of(target, **options)  # type: ignore[misc]  # Its own keys are gone.
        return cls(
            tuple(several(datasets)), task, forecaster, settings, test_years, as_of, federation
        )

    def verified(self, workspace: Workspace | None, through: int | None = None) -> Verified:
        scope = scope_of(last_year=through)
        data = verified(self.datasets, self.task, workspace, scope=scope, as_of=self.as_of)
        self.check_fits(data)
        return data

    def check_fits(self, data: Verified) -> None:
        if self.federation:
            _check_fits(self.federation, data)

    def years(self, panel: Panel) -> list[int]:
        """The years to test on."""
        return last_years(panel, self.test_years, self.settings.tuned_through)


def chosen(
    forecaster: object, settings: Settings = DEFAULTS, shared: bytes | None = None
) -> Forecaster:
    """The forecaster that a user means. `shared` is a federation's result."""
    if forecaster is None:
        forecaster = "paper" if settings.shape_a_network else "pool"
    if isinstance(forecaster, str) and ":" not in forecaster:
        found = named(forecaster, settings, shared)
    else:
        from yieldledger_ml.forecasters.estimator import Estimator

        found = Estimator.of(forecaster, settings.seed)
    if settings.shape_a_network and found.name != "paper":
        raise InputError("settings-need-paper", name=found.name)
    if shared and not shared_model(found):
        raise InputError("federation-needs-pool", name=found.name)
    return found


def _check_fits(federation: StoredFederation, data: Verified) -> None:
    """A short history can't tell that a response is another crop's, or another season's."""
    task, target, name = federation.task, federation.target, federation.round.subject
    if data.provenance.joining.target != target:
        raise InputError(
            "federation-other-target",
            federation=name,
            dataset=target.dataset,
            attribute=target.attribute,
        )
    if data.task.season != Season.parse(task.months, task.until):
        raise InputError("federation-other-season", federation=name)
    if not {(one.attribute, one.month) for one in data.panel.predictors} & {*task.predictors}:
        names = [dated_name(*one) for one in task.predictors]
        raise InputError("federation-other-predictors", federation=name, names=names)
