"""The JSON that the contract takes and keeps, with the bounds of every field.

No message holds a floating-point number, and every map has ASCII keys. So `encode` gives
RFC 8785 JSON, and any language can recompute an id.
"""

import hashlib
from collections import Counter
from typing import Annotated, Generic, Literal, TypeVar

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

RULES = 2
"""The newest version of the rules. `contract` says how they change."""
PAGE_RECORDS = 2_500
BATCH_PAGES = 2_000
AWAITED = 100
EARLIER_KEYS = 1_000
LEAST_MEMBERS = 3
"""In a federation. Of two, each would find the other's update by taking its own from the sum."""
MOST_MEMBERS = 50
PREDICTORS = 200

ORG = "[A-Za-z0-9][A-Za-z0-9._-]{0,63}"
NAME = "[a-z0-9][a-z0-9_-]{0,99}"
LABEL = r"[^\x00-\x1f]{1,200}"

Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Org = Annotated[str, Meta(pattern=rf"\A{ORG}\Z")]
Name = Annotated[str, Meta(pattern=rf"\A{NAME}\Z")]
Dataset = Annotated[str, Meta(pattern=rf"\A{ORG}/{NAME}\Z")]
Label = Annotated[str, Meta(pattern=rf"\A{LABEL}\Z")]
Word = Annotated[str, Meta(pattern=r"\A[a-z][a-z0-9_.-]{0,63}\Z")]
Day = Annotated[str, Meta(pattern=r"\A(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])\Z")]
Month = Annotated[int, Meta(ge=1, le=12)]
Year = Annotated[int, Meta(ge=1, le=9999)]
Count = Annotated[int, Meta(ge=0, lt=2**53)]
Facts = Annotated[dict[Word, Label], Meta(max_length=200)]
"""Named figures or settings, each written as text."""

Kind = Literal["extend", "correct", "withdraw", "reaffirm"]
Place = tuple[int, str]
"""Where a record sorts in a batch: by year, static records first, then by zone."""


def place(zone: str, year: int | None) -> Place:
    return year or 0, zone


def encode(value: object) -> bytes:
    return msgspec.json.encode(value, order="sorted")


def hash_of(value: object) -> str:
    return hashlib.sha256(encode(value)).hexdigest()


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Message(Part, frozen=True, kw_only=True):
    """The argument of a writing transaction."""

    rules: int = 1
    """The version of the rules that judges it: the oldest that allows it."""


class Body(Message, frozen=True, tag_field="kind", tag=str.lower):
    """What an entry on the ledger says."""


class RecordSeal(Part, frozen=True, gc=False):
    """One revision of one record. A withdrawn record has no seal."""

    zone: Label
    year: Year | None
    kind: Kind
    seal: Hash | None


Records = Annotated[list[RecordSeal], Meta(max_length=PAGE_RECORDS)]


class Page(Message, frozen=True):
    """Part of a batch, sent ahead of it. It counts for nothing until a batch names it."""

    dataset: Dataset
    records: Records


class PageSummary(Part, frozen=True):
    hash: Hash
    first: Place
    last: Place
    kinds: dict[Kind, Count]


class Heading(Part, frozen=True):
    """What a batch says besides its records."""

    ledger: Hash
    dataset: Dataset
    parent: Hash | None
    key: Hash | None
    """The fingerprint of the key that seals this batch. A public dataset has none."""
    manifest: Hash
    """The seal of the stored object that describes the batch and names its cells."""
    reason: Hash | None = None
    findings: Annotated[dict[Word, Count], Meta(max_length=50)] = {}
    awaited: Annotated[list[Label], Meta(max_length=AWAITED)] | UnsetType = UNSET
    """Attributes that get no cell in the batch's last year, such as a yield before its harvest."""


class Batch(Message, frozen=True):
    """The pages already staged, then the last page."""

    heading: Heading
    staged: Annotated[list[Hash], Meta(max_length=BATCH_PAGES - 1)]
    records: Records


class Version(Body, frozen=True):
    """A batch that counts."""

    heading: Heading
    number: int
    pages: list[PageSummary]

    @property
    def kinds(self) -> dict[str, int]:
        """How many records it revised, by kind."""
        return dict(sum((Counter[str](page.kinds) for page in self.pages), Counter[str]()))


class Scope(Part, frozen=True):
    """Which records a run asked for. A missing bound is no bound; static records have no year."""

    first_year: Year | None = None
    last_year: Year | None = None
    zones: tuple[Label, ...] | None = None


class Input(Part, frozen=True):
    """The version of a dataset that a run read."""

    dataset: Dataset
    version: Count
    batch: Hash
    scope: Scope = Scope()


Inputs = Annotated[list[Input], Meta(min_length=1, max_length=100)]


class RecordName(Part, frozen=True):
    dataset: Dataset
    zone: Label
    year: Year | None


class Target(Part, frozen=True):
    dataset: Dataset
    attribute: Label


class Model(Body, frozen=True):
    name: Name
    previous: Hash | None
    """The entry that held this name before."""
    hash: Hash
    target: Target
    inputs: Inputs
    through: Year
    until: Day | None
    exclusions: list[RecordName]
    settings: Facts
    seed: Count
    libraries: Facts
    scores: Facts
    months: Annotated[list[Month], Meta(max_length=12)] | None = None
    """The months whose dated cells it uses, if not all."""
    unused: list[Target] = []
    """Columns of its inputs that it doesn't use."""
    round: Hash | UnsetType = UNSET
    """The round of a federation whose result is among its files. It needs version 2."""


class Forecast(Body, frozen=True):
    model: Hash
    year: Year
    hash: Hash
    inputs: Inputs
    settings: Facts = {}


class Report(Body, frozen=True):
    forecast: Hash
    hash: Hash


class Publication(Body, frozen=True):
    """Marks a forecast as its organisation's official one for its target, year and cut-off."""

    forecast: Hash
    supersedes: Hash | None


class Note(Part, frozen=True):
    """Free text, which stays in the store."""

    key: Hash
    seal: Hash


class Dispute(Body, frozen=True):
    record: RecordName
    version: Count
    note: Note


class Answer(Body, frozen=True):
    dispute: Hash
    outcome: Literal["accepted", "rejected"]
    note: Note


class Theft(Body, frozen=True):
    """Reports that all that a key signs for the reporter, from a height on, is suspect."""

    signing_key: Hash
    height: Count
    note: Note


Shareable = Literal["dataset", "model"]
Access = Literal["none", "read", "publish"]
"""What a reader may do. `publish` is to read, and to show raw values in what it hands on."""


class Grant(Body, frozen=True, kw_only=True):
    """Sets what one organisation may do with another's dataset or model, from now on."""

    of: Shareable
    name: Dataset
    reader: Org
    access: Access
    previous: Hash | None
    """The grant that this one replaces."""
    rules: int = 2


class Announcement(Body, frozen=True, kw_only=True):
    """A signer's word on the key to encrypt for it with, and on where its organisation's store is.

    `signature` is the signer's, over this body with an empty signature.
    """

    ledger: Hash
    height: Count
    """The ledger's height when it was signed, so that an old one can't be relayed as news."""
    org: Org
    encryption_key: Hash
    """An X25519 public key."""
    earlier_keys: Annotated[tuple[Hash, ...], Meta(max_length=EARLIER_KEYS)] | UnsetType = UNSET
    """Those that its workspace keeps from before a rotation. They are stolen with it."""
    store: Annotated[str, Meta(pattern=r"\A[^\x00-\x1f]{1,1000}\Z")] | None
    certificate: Annotated[str, Meta(max_length=16_384)]
    signature: Annotated[str, Meta(pattern=r"\A([0-9a-f]{2}){0,256}\Z")]
    rules: int = 2


Years = Annotated[list[Year], Meta(min_length=1, max_length=1_000)]
Pem = Annotated[str, Meta(max_length=4_096)]


class Federation(Body, frozen=True, kw_only=True):
    """A task that several members are invited to train on together."""

    name: Name
    previous: Hash | None
    members: Annotated[list[Org], Meta(min_length=LEAST_MEMBERS, max_length=MOST_MEMBERS)]
    """Its proposer, who coordinates it, is one of them."""
    measure: Word | None
    """What the targets are, such as `yield` or `production`, where their names tell."""
    first_month: Month
    last_month: Month
    until: Day | None
    predictors: Annotated[
        list[tuple[Label, Month | None]], Meta(min_length=1, max_length=PREDICTORS)
    ]
    format: Count
    """Of the sum. It decides what the figures in it mean."""
    authority: Pem
    """The root of the coordinator's TLS certificate."""
    rules: int = 2

    @property
    def months(self) -> str:
        return f"{self.first_month:02}-{self.last_month:02}"


class Participation(Body, frozen=True, kw_only=True):
    """A member joins a federation. The fields that a model has too mean the same."""

    federation: Hash
    node_key: Pem
    """The public key that it connects and signs with."""
    target: Target
    inputs: Inputs
    years: Years
    """Those that it has harvests of."""
    predictors: Annotated[list[tuple[Label, Years]], Meta(max_length=PREDICTORS)]
    """Those of the task that it has, each with the years that it has them for."""
    until: Day | None
    months: Annotated[list[Month], Meta(max_length=12)]
    exclusions: list[RecordName]
    unused: list[Target]
    rules: int = 2

    @property
    def through(self) -> int:
        return max(self.years)


class Abstention(Body, frozen=True, kw_only=True):
    """A member's data can't be used, so the others needn't wait for it."""

    federation: Hash
    cause: Literal["unverified", "unsuited"]
    rules: int = 2


Cause = Literal["absent", "unverified", "unsuited", "dropped", "absurd", "refused"]


class Absence(Part, frozen=True):
    org: Org
    cause: Cause


class Round(Body, frozen=True, kw_only=True):
    """A federation's sum. Each invited member is either in it or absent."""

    federation: Hash
    participations: Annotated[list[Hash], Meta(min_length=LEAST_MEMBERS, max_length=MOST_MEMBERS)]
    absent: Annotated[list[Absence], Meta(max_length=MOST_MEMBERS)]
    sum: Hash
    result: Hash
    """The hash of the shared model that was learnt from the sum."""
    rules: int = 2

    @staticmethod
    def digest(content: bytes) -> str:
        return hashlib.sha256(content).hexdigest()

    def gave(self, content: bytes) -> bool:
        return self.digest(content) == self.result


AnyBody = (
    Version
    | Model
    | Forecast
    | Report
    | Publication
    | Dispute
    | Answer
    | Theft
    | Grant
    | Announcement
    | Federation
    | Participation
    | Abstention
    | Round
)
B_co = TypeVar("B_co", bound=AnyBody, covariant=True)


class Entry(Struct, Generic[B_co], frozen=True):
    """A body, and who put it on the ledger."""

    id: str
    subject: str
    """The dataset, model or federation that it concerns, as `org/name`."""
    org: str
    signer: str
    signing_key: str
    claimed_time: int
    body: B_co


def entry_id(org: str, body: Body) -> str:
    """An id covers neither time nor signer, so a submission that is sent again keeps its id."""
    return hash_of({"org": org, "body": body})


def kind_of(body: type[Body]) -> str:
    return body.__name__.lower()
