"""`federate join`: verify one's own data, sign up on the ledger, and answer the coordinator."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
from cryptography.hazmat.primitives.asymmetric import ec
from flwr.app import Error, Message, MessageType, RecordDict
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key, Stage
from flwr.supercore.primitives.asymmetric import public_key_to_bytes

from yieldledger import (
    InputError,
    NoGrantError,
    UnreachableError,
    VerificationError,
    View,
    Workspace,
    YieldLedgerError,
    find_federation,
    keep_federation,
    round_of,
    run_problems,
)
from yieldledger.problems import language
from yieldledger_chaincode.context import Refusal
from yieldledger_chaincode.messages import (
    LEAST_MEMBERS,
    Absence,
    Abstention,
    Entry,
    Federation,
    Participation,
)
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.guards import select
from yieldledger_ml.data.panel import Panel, Predictor
from yieldledger_ml.data.season import Season
from yieldledger_ml.data.task import Task, TaskOptions
from yieldledger_ml.data.verified import Verified, verified
from yieldledger_ml.federation.aggregation import OURS, Masking
from yieldledger_ml.federation.disclosure import check_difference, remember_sum
from yieldledger_ml.federation.node import Address, attend
from yieldledger_ml.federation.plan import Holding, Plan
from yieldledger_ml.forecasters.federated.model import SharedModel
from yieldledger_ml.forecasters.federated.statistics import FORMAT
from yieldledger_ml.training import usage


@dataclass(frozen=True)
class FederationResult:
    federation: str
    round: str
    hash: str
    """Of the shared model."""
    members: list[str]
    absent: list[Absence]
    years: list[int]
    """Those that it has an estimate for, each from the harvests before it."""
    predictors: list[str]
    dropped: list[str]
    """The task's predictors that too few members have."""
    unreached: list[str]
    """Members that are in the sum and didn't take its result. Only the coordinator knows."""
    checkpoint: str

    @classmethod
    def of(
        cls, view: View, task: Entry[Federation], content: bytes, unreached: Sequence[str] = ()
    ) -> "FederationResult":
        round, model = round_of(view, task), SharedModel.parse(content)
        assert round is not None
        return cls(
            federation=task.subject,
            round=round.id,
            hash=round.body.result,
            members=sorted(view.get(Participation, id).org for id in round.body.participations),
            absent=round.body.absent,
            years=sorted(model.estimates),
            predictors=[one.name for one in model.predictors],
            dropped=[one.name for one in _predictors(task) if one not in model.predictors],
            unreached=sorted(unreached),
            checkpoint=str(view.checkpoint),
        )


def federate_join(
    federation: str,
    datasets: str | Iterable[str],
    target: str,
    *,
    address: str,
    allow_difference: bool = False,
    workspace: Workspace | None = None,
    **options: Unpack[TaskOptions],
) -> FederationResult:
    """Train with a federation's other members, and keep its result. The season is the task's.

    `allow_difference` lets it join a sum that differs from an earlier one by a single member.
    """
    workspace, coordinator = workspace or Workspace.open(), Address.parse(address)
    view = workspace.ledger.view()
    task = find_federation(view, workspace.qualify(federation))
    if workspace.org not in task.body.members:
        raise InputError("federation-not-invited", federation=task.subject, org=workspace.org)
    if task.body.format != FORMAT:
        raise InputError("federation-other-release", federation=task.subject)
    if round_of(view, task):
        raise InputError("federation-over", federation=task.subject)
    if problems := run_problems(view, task):
        raise VerificationError(problems[0])
    options["months"] = task.body.months
    options["until"] = task.body.until
    try:
        data = verified(datasets, Task.of(target, **options), workspace)
    except VerificationError as error:
        if not isinstance(error, NoGrantError):
            workspace.ledger.add(Abstention(federation=task.id, cause="unverified"), view)
        raise

    try:
        _check_same_task(task, data)
        member = Member(workspace, task, data, allow_difference)
    except InputError:
        workspace.ledger.add(Abstention(federation=task.id, cause="unsuited"), view)
        raise

    try:
        attend(coordinator, task.body.authority, member.key, member.answer, lambda: member.is_done)
    except UnreachableError:
        if not member.is_done:
            _explain_absence(workspace, task, member.entry)
            raise
    if member.error:
        raise member.error
    assert member.result is not None
    return FederationResult.of(workspace.ledger.view(), task, member.result)


class Member:
    """One organisation in one federation. Making it puts its participation on the ledger."""

    def __init__(
        self, workspace: Workspace, task: Entry[Federation], data: Verified, allow_difference: bool
    ) -> None:
        self._workspace, self._task, self._panel = workspace, task, data.panel
        self._allow_difference = allow_difference
        if len(data.panel.harvests) < 2:
            raise InputError("federation-one-harvest")
        wanted = [one.name for one in _predictors(task)]
        held = Holding.of(data.panel, wanted)
        if not held.predictors:
            raise InputError("federation-other-predictors", federation=task.subject, names=wanted)
        self.key = ec.generate_private_key(ec.SECP256R1())
        participation = Participation(
            federation=task.id,
            node_key=public_key_to_bytes(self.key.public_key()).decode(),
            inputs=data.provenance.inputs,
            years=data.panel.harvests,
            predictors=[(name, [*years]) for name, years in held.predictors.items()],
            **usage(data, readings(data.panel)),
        )
        self.entry, _ = workspace.ledger.add(participation, workspace.ledger.view())
        self._masking: Masking | None = None
        self.result: bytes | None = None
        self.error: YieldLedgerError | None = None

    @property
    def is_done(self) -> bool:
        return bool(self.result or self.error)

    def answer(self, message: Message) -> Message:
        """Whatever goes wrong, the coordinator hears one word of it: the details may hold data."""
        try:
            if self.error is None:
                return self._answer(message)
        except YieldLedgerError as error:
            self.error = error
        except Exception as error:  # Flower has no error of its own for a malformed message.
            self.error = VerificationError("coordinator-refused", reason=repr(error))
        is_absurd = self.error.problem.code == "update-absurd"
        return Message(Error(0, "absurd" if is_absurd else "refused"), reply_to=message)

    def _answer(self, message: Message) -> Message:
        content: Any = message.content
        if message.metadata.message_type == MessageType.QUERY:
            if "result" not in content[OURS]:
                reason = str(content[OURS][language()]).splitlines()
                raise UnreachableError("coordinator-gave-up", org=self._task.org, reason=reason)
            SharedModel.parse(result := content[OURS]["result"])
            keep_federation(self._workspace, self._task, result)
            self.result = result
            return Message(RecordDict(), reply_to=message)
        if message.metadata.message_type != MessageType.TRAIN:
            raise ValueError(message.metadata.message_type)
        if content[RECORD_KEY_CONFIGS][Key.STAGE] == Stage.SETUP:
            self._masking = self._begin(message.metadata.dst_node_id, content[OURS])
        if self._masking is None:
            raise ValueError(Stage.SETUP)
        reply = self._masking.answer(message)
        if self._masking.unmasked:
            joined = [one.id for one in self._masking.roster.values()]
            remember_sum(self._workspace, self.entry.id, joined)
        return reply

    def _begin(self, node: int, named: dict[str, str]) -> Masking:
        """Check a roster against the ledger."""
        if self._masking and self._masking.unmasked:
            raise VerificationError("coordinator-wants-second-sum")
        view = self._workspace.ledger.view()
        try:
            roster = {int(one): view.get(Participation, id) for one, id in named.items()}
        except Refusal as error:
            raise VerificationError("roster-not-on-ledger") from error
        joined = list(roster.values())
        if (
            roster.get(node) != self.entry
            or not LEAST_MEMBERS <= len({one.org for one in joined}) == len(joined)
            or not all(is_sound(view, self._task, one) for one in joined)
        ):
            raise VerificationError("roster-not-on-ledger")
        plan = self.plan(joined)
        return Masking(self.key, roster, lambda: self._update(plan))

    def plan(self, joined: Sequence[Entry[Participation]]) -> Plan:
        """What these members would sum, if this one may agree to it."""
        if not self._allow_difference:
            check_difference(self._workspace, joined, self._task.org)
        return plan_of(self._task, joined)

    def _update(self, plan: Plan) -> Array:
        try:
            update = plan.update(self._panel)
        except (np.linalg.LinAlgError, ValueError) as error:
            raise InputError("update-absurd") from error
        if not plan.is_plausible(update, 1):
            raise InputError("update-absurd")
        return update


def readings(panel: Panel) -> tuple[Predictor, ...]:
    """The predictors that vary, chosen without a look at any harvest."""
    known = panel.known_in(int(panel.years[-1]) + 1)
    return select(replace(known, reported=np.full_like(known.reported, np.nan))).varying


def is_sound(view: View, task: Entry[Federation], joined: Entry[Participation]) -> bool:
    return joined.body.federation == task.id and not run_problems(view, joined)


def plan_of(task: Entry[Federation], joined: Iterable[Entry[Participation]]) -> Plan:
    holdings = [Holding(one.body.years, dict(one.body.predictors)) for one in joined]
    plan = Plan.of(_predictors(task), holdings)
    if not plan.predictors or not plan.cut_offs:
        raise InputError("federation-nothing-in-common", least=LEAST_MEMBERS)
    return plan


def _check_same_task(task: Entry[Federation], data: Verified) -> None:
    if len({task.body.measure, data.panel.measures} - {None}) > 1:
        raise InputError("federation-other-measure", federation=task.subject)
    own = data.description.months
    if {month for _, month in task.body.predictors} - {None, *Season.parse(own).months}:
        raise InputError(
            "federation-other-months", federation=task.subject, months=task.body.months, own=own
        )


def _predictors(task: Entry[Federation]) -> list[Predictor]:
    return [Predictor(*one) for one in task.body.predictors]


def _explain_absence(
    workspace: Workspace, task: Entry[Federation], own: Entry[Participation]
) -> None:
    round = round_of(workspace.ledger.view(), task)
    if round and own.id not in round.body.participations:
        raise UnreachableError("federation-went-on", federation=task.subject, org=workspace.org)
