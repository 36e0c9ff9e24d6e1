"""Flower's SecAgg+, with members that take none of its terms on the coordinator's word.

As it comes, the coordinator picks the threshold, relays unsigned keys and says who has dropped
out, and each of those would let it unmask one member. Here a sum is over all of a roster or none:
after a drop-out, the others start again with new masks.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import import_module
from math import prod
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePrivateKey
from flwr.app import ArrayRecord, ConfigRecord, Context, Message, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.common import (
    Code,
    FitIns,
    FitRes,
    Status,
    bytes_to_ndarray,
    ndarrays_to_parameters,
    parameters_to_ndarrays,
)
from flwr.common.secure_aggregation.secaggplus_constants import RECORD_KEY_CONFIGS, Key, Stage
from flwr.compat.common.recorddict_compat import fitres_to_recorddict, recorddict_to_fitres
from flwr.server import LegacyContext
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow, constant
from flwr.serverapp import Grid
from flwr.supercore.primitives.asymmetric import bytes_to_public_key, sign_message, verify_signature

from yieldledger_chaincode.messages import Cause, Entry, Participation
from yieldledger_ml.arrays import Array
from yieldledger_ml.forecasters.federated.statistics import LIMIT

LEVELS = 2**26
"""The steps between -LIMIT and LIMIT. The sum of 64 members' still fits the modulus."""
MODULUS = 2**32
STEP = 2 * LIMIT / LEVELS
OURS = "yieldledger"
"""The record that a message has besides Flower's."""

Roster = Mapping[int, Entry[Participation]]
"""Who is in a sum, by node."""
Exchange = Callable[[Sequence[Message]], Mapping[int, Message]]

_MALFORMED = (KeyError, IndexError, TypeError, ValueError, EOFError, AttributeError)


def _masks(seed: bytes, modulus: int, shapes: list[tuple[int, ...]]) -> list[Array]:
    """Flower 1.42 folds a seed into 32 bits for a Mersenne Twister, few enough to try them all."""
    streams = (hashlib.shake_256(bytes([place]) + seed) for place in range(len(shapes)))
    return [
        np.frombuffer(stream.digest(4 * prod(shape)), "<u4").astype(np.int64).reshape(shape)
        % modulus
        for stream, shape in zip(streams, shapes, strict=True)
    ]


for _user in (secaggplus_mod, SecAggPlusWorkflow):
    vars(import_module(_user.__module__))["pseudo_rand_gen"] = _masks


def quantised(figures: Array) -> Array:
    """Flower rounds at random. Figures that are whole steps already give an exact sum."""
    return np.asarray(np.round(figures / STEP) * STEP + 0.0)


class DropOutError(Exception):
    """No mask came off, so the others may start again."""

    def __init__(self, causes: Mapping[int, Cause]) -> None:
        super().__init__(causes)
        self.causes = causes


def secure_sum(roster: Roster, shape: tuple[int, int], exchange: Exchange) -> Array | None:
    """The sum of every member's update, or None if too few were left to take the masks off."""
    relay, terms = _Relay(roster, shape, exchange), _terms(len(roster))
    workflow = SecAggPlusWorkflow(
        terms[Key.SHARE_NUMBER],
        terms[Key.THRESHOLD],
        max_weight=terms[Key.MAX_WEIGHT],
        clipping_range=LIMIT,
        quantization_range=LEVELS,
        modulus_range=MODULUS,
    )
    everyone = _Everyone([GridClientProxy(node, cast(Grid, relay), 0) for node in roster])
    context = LegacyContext(_context(), strategy=everyone)
    context.state[constant.MAIN_CONFIGS_RECORD] = ConfigRecord({constant.Key.CURRENT_ROUND: 1})
    context.state[constant.MAIN_PARAMS_RECORD] = ArrayRecord()
    try:
        workflow(cast(Grid, relay), context)
    except _MALFORMED:
        if not relay.unmasking:
            raise
    return None if everyone.mean is None else quantised(everyone.mean * len(roster))


class Masking:
    """A member's side of one sum. A message that breaks its terms raises `ValueError`."""

    def __init__(
        self, key: EllipticCurvePrivateKey, roster: Roster, update: Callable[[], Array]
    ) -> None:
        self._key, self.roster, self._update = key, roster, update
        self._context = _context()
        self.unmasked = False
        """Once it has helped to unmask a sum, a member must be in no other."""

    def answer(self, message: Message) -> Message:
        asked: Any = message.content[RECORD_KEY_CONFIGS]
        node, stage = message.metadata.dst_node_id, asked[Key.STAGE]
        if not self._is_fair(node, asked, message.content):
            raise ValueError(stage)
        self.unmasked |= stage == Stage.UNMASK
        reply = secaggplus_mod(message, self._context, self._fit)
        if stage == Stage.SETUP:
            keys = _Keys.of(reply.content)
            signature = sign_message(self._key, keys.statement(self.roster, node))
            reply.content[OURS] = ConfigRecord({str(node): signature})
        return reply

    def _is_fair(self, node: int, asked: Any, content: Any) -> bool:
        nodes = sorted(self.roster)
        match asked[Key.STAGE]:
            case Stage.SETUP:
                return dict(asked) == _terms(len(nodes))
            case Stage.SHARE_KEYS:
                return set(asked) == {Key.STAGE, *map(str, nodes)} and all(
                    _Keys(*asked[str(one)]).is_signed(self.roster, one, content[OURS][str(one)])
                    for one in nodes
                )
            case Stage.COLLECT_MASKED_VECTORS:
                return sorted([node, *asked[Key.SOURCE_LIST]]) == nodes
        return sorted(asked[Key.ACTIVE_NODE_ID_LIST]) == nodes and not asked[Key.DEAD_NODE_ID_LIST]

    def _fit(self, message: Message, context: Context) -> Message:
        """Flower sends the number of examples in the clear, so every member has one."""
        update = ndarrays_to_parameters([quantised(self._update())])
        result = FitRes(Status(Code.OK, ""), update, num_examples=1, metrics={})
        return Message(fitres_to_recorddict(result, keep_input=False), reply_to=message)


class _Keys(NamedTuple):
    """A member's public keys for one sum."""

    masking: bytes
    sharing: bytes

    @classmethod
    def of(cls, content: Any) -> "_Keys":
        keys = content[RECORD_KEY_CONFIGS]
        return cls(keys[Key.PUBLIC_KEY_1], keys[Key.PUBLIC_KEY_2])

    def statement(self, roster: Roster, node: int) -> bytes:
        return msgspec.json.encode([sorted((n, one.id) for n, one in roster.items()), node, self])

    def is_signed(self, roster: Roster, node: int, signature: bytes) -> bool:
        key = bytes_to_public_key(roster[node].body.node_key.encode())
        return verify_signature(key, self.statement(roster, node), signature)


class _Relay:
    """The grid that Flower's workflow talks through. It checks each reply, and adds our record."""

    def __init__(self, roster: Roster, shape: tuple[int, int], exchange: Exchange) -> None:
        self._roster, self._shape, self._exchange = roster, shape, exchange
        self._signatures: dict[str, Any] = {}
        self.unmasking = False

    def send_and_receive(self, messages: Iterable[Message], timeout: None) -> list[Message]:
        messages = list(messages)
        stage = str(messages[0].content.config_records[RECORD_KEY_CONFIGS][Key.STAGE])
        ours: dict[str, Any] = {str(node): entry.id for node, entry in self._roster.items()}
        for message in messages:
            message.content[OURS] = ConfigRecord(ours if stage == Stage.SETUP else self._signatures)
        self.unmasking = stage == Stage.UNMASK
        replies = self._exchange(messages)
        faults = {node: self._fault(stage, node, replies.get(node)) for node in self._roster}
        if not self.unmasking and any(faults.values()):
            raise DropOutError({node: fault for node, fault in faults.items() if fault})
        return [replies[node] for node, fault in faults.items() if not fault]

    def _fault(self, stage: str, node: int, reply: Message | None) -> Cause | None:
        if reply is None:
            return "dropped"
        if reply.has_error():
            return "absurd" if reply.error.reason == "absurd" else "refused"
        try:
            return None if self._is_sound(stage, node, reply.content) else "absurd"
        except _MALFORMED:
            return "absurd"

    def _is_sound(self, stage: str, node: int, content: Any) -> bool:
        said, nodes = content[RECORD_KEY_CONFIGS], sorted(self._roster)
        match stage:
            case Stage.SETUP:
                signature = self._signatures[str(node)] = content[OURS][str(node)]
                return _Keys.of(content).is_signed(self._roster, node, signature)
            case Stage.SHARE_KEYS:
                shares = zip(said[Key.DESTINATION_LIST], said[Key.CIPHERTEXT_LIST], strict=True)
                return sorted([node, *(to for to, _ in shares)]) == nodes
            case Stage.COLLECT_MASKED_VECTORS:
                recorddict_to_fitres(content, keep_input=True)
                masked = map(bytes_to_ndarray, said[Key.MASKED_PARAMETERS])
                forms = [(one.shape, one.dtype.type) for one in masked]
                return forms == [((1,), np.int64), (self._shape, np.int64)]
        shares = zip(said[Key.NODE_ID_LIST], said[Key.SHARE_LIST], strict=True)
        return sorted(of for of, _ in shares) == nodes


class _Everyone(FedAvg):
    """The strategy that asks every node, and keeps what comes out."""

    def __init__(self, nodes: list[GridClientProxy]) -> None:
        super().__init__()
        self._nodes = nodes
        self.mean: Array | None = None

    def configure_fit(self, server_round: int, parameters: Any, client_manager: Any) -> Any:
        return [(node, FitIns(parameters, {})) for node in self._nodes]

    def aggregate_fit(self, server_round: int, results: Any, failures: Any) -> Any:
        [self.mean] = parameters_to_ndarrays(results[0][1].parameters)
        return None, {}


def _terms(members: int) -> dict[str, Any]:
    """Each member masks with all others, and only all but one of them together can unmask."""
    return {
        Key.STAGE: Stage.SETUP,
        Key.SAMPLE_NUMBER: members,
        Key.SHARE_NUMBER: members,
        Key.THRESHOLD: members - 1,
        Key.CLIPPING_RANGE: LIMIT,
        Key.TARGET_RANGE: LEVELS,
        Key.MOD_RANGE: MODULUS,
        Key.MAX_WEIGHT: 1.0,
    }


def _context() -> Context:
    return Context(run_id=0, node_id=0, node_config={}, state=RecordDict(), run_config={})
