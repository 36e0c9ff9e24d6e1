"""`federate propose`: log a task, wait for its members, sum their updates and log the result."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Unpack

from flwr.app import ConfigRecord, Message, MessageType, RecordDict

from yieldledger import (
    Identity,
    InputError,
    Problem,
    UnreachableError,
    VerificationError,
    Workspace,
    YieldLedgerError,
)
from yieldledger.problems import LANGUAGES, speaking
from yieldledger_chaincode.messages import (
    LEAST_MEMBERS,
    MOST_MEMBERS,
    PREDICTORS,
    Absence,
    Abstention,
    Cause,
    Entry,
    Federation,
    Participation,
    Round,
)
from yieldledger_ml.arrays import Array
from yieldledger_ml.data.task import Task, TaskOptions, several
from yieldledger_ml.data.verified import Verified, verified
from yieldledger_ml.federation.aggregation import OURS, DropOutError, secure_sum
from yieldledger_ml.federation.link import Link, serving
from yieldledger_ml.federation.member import FederationResult, Member, is_sound, readings
from yieldledger_ml.federation.node import POLL_SECONDS, Address
from yieldledger_ml.federation.plan import Plan
from yieldledger_ml.forecasters.federated.statistics import FORMAT

Tell = Callable[[Problem], None]

_FAREWELL_SECONDS = 10
_EVERYONES_BUSINESS = {
    "federation-nothing-in-common",
    "federation-too-few-left",
    "sum-absurd",
    "sum-left-masked",
    "sums-differ-by-one",
}
"""Any other failure may name the proposer's own files or data."""


def federate_propose(
    name: str,
    datasets: str | Iterable[str],
    target: str,
    *,
    members: str | Iterable[str],
    address: str,
    listen: str | None = None,
    wait: float = 3600,
    timeout: float = 600,
    allow_difference: bool = False,
    tell: Tell = lambda news: None,
    workspace: Workspace | None = None,
    **options: Unpack[TaskOptions],
) -> FederationResult:
    """Invite `members` to train together, coordinate them, and keep the result.

    They reach this machine at `address`. It waits `wait` seconds for them to join, and `timeout`
    for each step. `tell` hears how it goes. `allow_difference` is as for `federate_join`.
    """
    workspace, reached = workspace or Workspace.open(), Address.parse(address)
    subject, bound = workspace.own(name), Address.parse(listen or address)
    invited = _invited(workspace, several(members))
    data = verified(datasets, Task.of(target, **options), workspace)
    authority = Identity.authority(workspace.org)
    with serving(bound, authority.issue(workspace.org, "federation", hosts=[reached.host])) as link:
        task = _log_task(workspace, subject, invited, data, authority)
        own = Member(workspace, task, data, allow_difference)
        coordinator = Coordinator(workspace, task, own, link, timeout, tell)
        tell(Problem.of("federation-open", federation=subject, address=str(reached)))
        coordinator.gather(wait)
        return coordinator.train()


@dataclass
class Coordinator:
    workspace: Workspace
    task: Entry[Federation]
    own: Member
    """It is a member too, under the same rules, but its messages need no network."""
    link: Link
    timeout: float
    tell: Tell
    roster: dict[int, Entry[Participation]] = field(default_factory=dict)
    absent: dict[str, Cause] = field(default_factory=dict)

    def gather(self, seconds: float) -> None:
        """Wait until each invited member is connected, or has said that it won't come."""
        deadline, told = time.monotonic() + seconds, {self.workspace.org}
        while True:
            self._call_roll()
            for org in sorted({one.org for one in self.roster.values()} - told):
                told.add(org)
                self.tell(Problem.of("federation-joined", org=org))
            if "absent" not in self.absent.values() or time.monotonic() > deadline:
                return
            time.sleep(2 * POLL_SECONDS)

    def train(self) -> FederationResult:
        try:
            plan, total = self._sum()
        except YieldLedgerError as error:
            if error.problem.code in _EVERYONES_BUSINESS:
                self._give_up(error)
            raise
        result = plan.result(total)
        round = Round(
            federation=self.task.id,
            participations=sorted(one.id for one in self.roster.values()),
            absent=[Absence(*one) for one in sorted(self.absent.items())],
            sum=Round.digest(total.astype("<f8").tobytes()),
            result=Round.digest(result),
        )
        _, view = self.workspace.ledger.add(round, self.workspace.ledger.view())
        content = RecordDict({OURS: ConfigRecord({"result": result})})
        replies = self._exchange([Message(content, n, MessageType.QUERY) for n in self.roster])
        took = {node for node, reply in replies.items() if not reply.has_error()}
        unreached = [one.org for node, one in self.roster.items() if node not in took]
        if self.own.error:  # The others have their result all the same.
            raise self.own.error
        return FederationResult.of(view, self.task, result, unreached)

    def _call_roll(self) -> None:
        view, task, online = self.workspace.ledger.view(), self.task, self.link.online()
        self.absent = dict.fromkeys(task.body.members, "absent")
        for entry in view.in_order(Abstention, task.subject):
            if entry.body.federation == task.id:
                self.absent[entry.org] = entry.body.cause
        present = {}
        for joined in view.in_order(Participation, task.subject):
            if is_sound(view, task, joined):
                node = self.link.admit(joined.body.node_key)
                if node in online and joined.org != task.org:
                    present[joined.org] = node, joined
        present[task.org] = self._own_node, self.own.entry
        self.roster = dict(present.values())
        for joined in self.roster.values():
            del self.absent[joined.org]

    def _sum(self) -> tuple[Plan, Array]:
        while len(self.roster) >= LEAST_MEMBERS:
            plan = self.own.plan([*self.roster.values()])
            self.tell(Problem.of("federation-summing", members=self._members()))
            try:
                total = secure_sum(self.roster, plan.shape, self._exchange)
            except DropOutError as lost:
                self.absent |= {self.roster.pop(n).org: cause for n, cause in lost.causes.items()}
                continue
            if total is None:
                raise UnreachableError("sum-left-masked")
            if not plan.is_plausible(total, len(self.roster)):
                raise VerificationError("sum-absurd", members=self._members())
            return plan, total
        why = [Problem.of(f"absence-{cause}", org=org) for org, cause in self.absent.items()]
        raise UnreachableError("federation-too-few-left", least=LEAST_MEMBERS, absent=why)

    def _give_up(self, error: YieldLedgerError) -> None:
        """Tell the members who are still waiting why, each in its language."""
        said = ConfigRecord()
        for language in LANGUAGES:
            with speaking(language):
                said[language] = str(error)
        waiting = self.roster.keys() - {self._own_node}
        messages = [Message(RecordDict({OURS: said}), n, MessageType.QUERY) for n in waiting]
        self.link.send(messages)(_FAREWELL_SECONDS)

    def _exchange(self, messages: Sequence[Message]) -> Mapping[int, Message]:
        by_node = {one.metadata.dst_node_id: one for one in messages}
        own = by_node.pop(self._own_node, None)
        replies = self.link.send([*by_node.values()])
        return ({self._own_node: self.own.answer(own)} if own else {}) | replies(self.timeout)

    def _members(self) -> list[str]:
        return sorted(one.org for one in self.roster.values())

    @property
    def _own_node(self) -> int:
        return self.link.admit(self.own.entry.body.node_key)


def _invited(workspace: Workspace, others: Sequence[str]) -> list[str]:
    view = workspace.ledger.view()
    writers = sorted(one.org for one in workspace.ledger.members(view) if one.writer)
    invited = sorted({workspace.org, *others})
    if strangers := [org for org in invited if org not in writers]:
        raise InputError("federation-not-a-writer", org=strangers[0], writers=writers)
    if not LEAST_MEMBERS <= len(invited) <= MOST_MEMBERS:
        raise InputError(
            "federation-size", least=LEAST_MEMBERS, most=MOST_MEMBERS, count=len(invited)
        )
    return invited


def _log_task(
    workspace: Workspace, subject: str, members: list[str], data: Verified, authority: Identity
) -> Entry[Federation]:
    predictors = [*dict.fromkeys((one.attribute, one.month) for one in readings(data.panel))]
    if not 1 <= len(predictors) <= PREDICTORS:
        raise InputError("federation-predictors", most=PREDICTORS, count=len(predictors))
    view, season = workspace.ledger.view(), data.task.season
    latest = view.latest(Federation, subject)
    task = Federation(
        name=subject.partition("/")[2],
        previous=latest.id if latest else None,
        members=members,
        measure=data.panel.measures,
        first_month=season.first,
        last_month=season.last,
        until=season.cut_off,
        predictors=predictors,
        format=FORMAT,
        authority=authority.pem.decode(),
    )
    return workspace.ledger.add(task, view)[0]
