"""The contract's refusals, as problems for its users."""

from yieldledger.errors import ConflictError, RefusedError
from yieldledger.problems import Problem
from yieldledger_chaincode.context import Refusal

_FROM_OLDER_PEERS = ("newer-rules", "no-function")
"""This client calls only what its own contract has, so these come from an earlier release."""


def problem_of(refusal: Refusal) -> Problem:
    """Return the rule that was broken, as a clause."""
    reason, values = refusal.reason() or ("other", {"message": refusal.message})
    return Problem.of(f"rule-{reason}", **values)


def refused(refusal: Refusal) -> RefusedError:
    """Return the error for a write of ours that the contract refused."""
    rule = problem_of(refusal)
    if rule.code.removeprefix("rule-") in _FROM_OLDER_PEERS:
        return RefusedError("chaincode-needs-upgrade")
    if refusal.code == "conflict":
        return ConflictError("write-conflict", rule=rule)
    return RefusedError("write-refused", kind=refusal.code, rule=rule)
