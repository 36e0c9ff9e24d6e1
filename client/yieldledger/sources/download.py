"""Getting a file over HTTP, whole or not at all."""

import hashlib
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from importlib import metadata
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import urljoin, urlsplit

import msgspec
import platformdirs
import polars as pl
import requests
import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from yieldledger.errors import InputError, UnreachableError
from yieldledger.problems import Problem
from yieldledger.progress import track
from yieldledger.records.description import Origin
from yieldledger.storage.files import replacing

MAX_MEGABYTES = 300
TIMEOUT_SECONDS = (15, 180)
"""To connect, and between two parts of a reply. POWER can think for minutes."""
ATTEMPTS = 4
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 1.0, 300

_CHUNK = 2**16
_PASSING = (408, 429, 500, 502, 503, 504)
_HTML = re.compile(rb"(\xef\xbb\xbf)?\s*<")
_LFS_POINTER = b"version https://git-lfs"

T = TypeVar("T")


class AbsentError(InputError):
    """A source has nothing for this country."""


class _PassingError(UnreachableError):
    """A failure that may not happen again."""


@dataclass(frozen=True)
class Download:
    address: str
    content: bytes
    retrieved: str

    def origin(self, producer: str, licence: str) -> Origin:
        digest = hashlib.sha256(self.content).hexdigest()
        return Origin(producer, self.address, licence, self.retrieved, digest)

    def malformed(self, reason: object) -> InputError:
        return InputError("reply-malformed", address=self.address, reason=str(reason)[:200])

    def json(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.content, type=shape)
        except msgspec.DecodeError as error:
            raise self.malformed(error) from error

    def csv(self, *needed: str, optional: tuple[str, ...] = (), skip: int = 0) -> pl.DataFrame:
        """Some columns as text, from byte `skip` on, without any row of HXL tags."""
        content = self.content[skip:] if skip else self.content
        try:
            header = pl.read_csv(io.BytesIO(content).readline(), infer_schema=False).columns
            if lacking := [name for name in needed if name not in header]:
                raise InputError("reply-lacks", address=self.address, names=lacking)
            wanted = [name for name in header if name in (*needed, *optional)]
            frame = pl.read_csv(content, columns=wanted, infer_schema=False)
        except pl.exceptions.PolarsError as error:
            raise self.malformed(str(error).partition("\n")[0]) from error
        frame = frame.remove(pl.col(needed[0]).str.starts_with("#").fill_null(True))
        if frame.is_empty():
            raise InputError("reply-empty", address=self.address)
        return frame

    def typed(self, frame: pl.DataFrame, *columns: pl.Expr) -> pl.DataFrame:
        """Convert columns of this file, or say which figure is none."""
        try:
            return frame.with_columns(columns)
        except pl.exceptions.PolarsError as error:
            raise self.malformed(str(error).partition("\n")[0]) from error


class Downloader(requests.Session):
    """One command's downloads. It uses the proxies that the environment names.

    The cache holds a file that has an ETag, so that it is sent again only if it has changed, and
    the parts of a pull that failed, so that another try that day doesn't ask for them again.
    """

    def __init__(self, mirror: str | None = None) -> None:
        if mirror is not None and not re.fullmatch(r"https?://[^\s@?#/]+(/[^\s?#]*)?", mirror):
            raise InputError("bad-mirror")
        super().__init__()
        self.mirror = mirror and mirror.rstrip("/")
        self.headers["User-Agent"] = f"yieldledger/{metadata.version('yieldledger')}"
        self._cache = platformdirs.user_cache_path("yieldledger") / "downloads"
        self._done: dict[str, Download] = {}

    def __enter__(self) -> Self:
        return self

    def fetch(self, address: str, size: int | None = None) -> Download:
        """Download once in this command. `size` tells a cut reply where the server gives none."""
        address = self._routed(address)
        if address not in self._done:
            self._done[address] = self._insisting(address, size)
        return self._done[address]

    def fetch_part(self, address: str, read: Callable[[Download], T]) -> T:
        """Download and read one of many parts. One that reads well is kept until `finish`."""
        address = self._routed(address)
        file = self._file(address, "parts")
        kept = _load(file)
        download = Download(address, kept[1], kept[0]) if kept else self._insisting(address, None)
        result = read(download)
        _save(file, download.retrieved, download.content)
        return result

    def finish(self) -> None:
        """Forget the parts, so that the next pull sees what has changed."""
        for file in self._cache.glob("parts/*"):
            with suppress(OSError):
                file.unlink()

    def get_redirect_target(self, resp: requests.Response) -> str | None:
        target = super().get_redirect_target(resp)
        return target and self._routed(urljoin(resp.url, target))

    def _routed(self, address: str) -> str:
        """With a mirror nothing else is asked, and without one nothing is asked in the clear."""
        if self.mirror and address.startswith(self.mirror + "/"):
            return address
        try:
            parts = urlsplit(address)
        except ValueError:
            parts = urlsplit("")
        if not parts.netloc or not (self.mirror or parts.scheme == "https"):
            raise InputError("bad-link", address=address)
        rest = parts._replace(scheme="", netloc="").geturl()
        return self.mirror + rest if self.mirror else address

    def _file(self, address: str, folder: str) -> Path:
        return self._cache / folder / hashlib.sha256(address.encode()).hexdigest()

    def _insisting(self, address: str, size: int | None) -> Download:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_PassingError),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=_pause,
            reraise=True,
        )
        content = retrying(self._once, address, size)
        if not content or content.isspace():
            raise InputError("reply-empty", address=address)
        if _HTML.match(content):
            raise InputError("reply-is-a-page", address=address)
        if content.startswith(_LFS_POINTER):
            raise InputError("reply-is-a-pointer", address=address)
        return Download(address, content, datetime.now(UTC).isoformat(timespec="seconds"))

    def _once(self, address: str, size: int | None) -> bytes:
        file = self._file(address, "tagged")
        kept = _load(file)
        headers = {"If-None-Match": kept[0]} if kept else {}
        try:
            with self.get(address, headers=headers, stream=True, timeout=TIMEOUT_SECONDS) as reply:
                if kept and reply.status_code == HTTPStatus.NOT_MODIFIED:
                    return kept[1]
                _require_success(reply, address)
                content = _body(reply, address, size)
        except requests.exceptions.ChunkedEncodingError as error:
            raise _PassingError("download-cut", address=address) from error
        except requests.RequestException as error:
            raise _PassingError(
                "source-unreachable", address=address, reason=_why(error)
            ) from error
        if tag := reply.headers.get("ETag"):
            _save(file, tag, content)
        return content


def _require_success(reply: requests.Response, address: str) -> None:
    status = reply.status_code
    if status in _PASSING:
        wait = 0.0
        with suppress(InvalidHeader):
            wait = Retry().parse_retry_after(reply.headers.get("Retry-After", "0"))
        if wait > LONGEST_PAUSE_SECONDS:
            raise UnreachableError("source-asks-to-wait", address=address, minutes=round(wait / 60))
        raise _PassingError("source-busy", address=address, status=status, wait=wait)
    if status == HTTPStatus.NOT_FOUND:
        raise AbsentError("source-lacks-it", address=address)
    if status != HTTPStatus.OK:
        said: Any = reply.reason
        with suppress(msgspec.DecodeError, KeyError, TypeError):
            said = " ".join(msgspec.json.decode(next(reply.iter_content(_CHUNK), b""))["messages"])
        raise InputError("source-refuses", address=address, status=status, reason=said)


def _body(reply: requests.Response, address: str, size: int | None) -> bytes:
    stated = reply.headers.get("Content-Length", "")
    length, limit = int(stated) if stated.isdecimal() else 0, MAX_MEGABYTES * 10**6
    task = Problem.of("downloading", name=urlsplit(address).path.rstrip("/").rpartition("/")[2])
    chunks = 0 if "Content-Encoding" in reply.headers else -(-length // _CHUNK)
    body = io.BytesIO()
    for chunk in track(reply.iter_content(_CHUNK), task, chunks, least=16 if chunks else 0):
        if max(length, body.tell() + body.write(chunk)) > limit:
            raise InputError("reply-too-large", address=address, limit=MAX_MEGABYTES)
    # A reply that only the closing of its connection ends looks whole even when it was cut.
    if not (stated or reply.raw.chunked) and body.tell():
        ending = body.getvalue()[-1:]
        if body.tell() < (size or 0) or ending not in b"\n}]>":
            raise _PassingError("download-cut", address=address)
    return body.getvalue()


def _pause(state: tenacity.RetryCallState) -> float:
    error = state.outcome and state.outcome.exception()
    asked = error.problem.values.get("wait", 0) if isinstance(error, _PassingError) else 0
    return max(float(asked), tenacity.wait_exponential(FIRST_PAUSE_SECONDS)(state))


def _why(error: BaseException) -> str:
    """The first cause, such as `Connection refused`, which the libraries wrap many times."""
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error)


def _load(file: Path) -> tuple[str, bytes] | None:
    try:
        return msgspec.msgpack.decode(file.read_bytes(), type=tuple[str, bytes])
    except (OSError, msgspec.DecodeError):
        return None


def _save(file: Path, label: str, content: bytes) -> None:
    with suppress(OSError), replacing(file) as draft:  # A pull works without its cache.
        draft.write(msgspec.msgpack.encode((label, content)))
