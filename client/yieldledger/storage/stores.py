"""Where objects live off the ledger: a folder, or S3.

A store is trusted to keep objects available, never to keep them private or unchanged.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol, TypeVar

from yieldledger.errors import InputError, UnreachableError
from yieldledger.storage.files import remove_abandoned, replacing, sync
from yieldledger.storage.windows import extended

T = TypeVar("T")
R = TypeVar("R")

_REQUESTS_AT_ONCE = 8
_S3 = "s3://"
_S3_FAULTS = {
    "AccessDenied": "store-denied",
    "AuthorizationHeaderMalformed": "store-credentials",
    "ExpiredToken": "store-credentials",
    "InvalidAccessKeyId": "store-credentials",
    "InvalidToken": "store-credentials",
    "NoCredentialsError": "store-credentials",
    "NoSuchBucket": "store-no-bucket",
    "PartialCredentialsError": "store-credentials",
    "RequestTimeTooSkewed": "store-clock",
    "SignatureDoesNotMatch": "store-credentials",
}


class DeniedError(UnreachableError):
    """The store knows who we are, and its permissions keep us out."""


class Store(Protocol):
    def prepare(self) -> None:
        """Make sure that the store exists."""

    def get(self, path: str) -> bytes | None: ...

    def put(self, path: str, content: bytes) -> None:
        """Write an object whole or not at all, and durably."""

    def etags(self, path: str) -> dict[str, str]:
        """Return the objects at any depth under a path, each relative to it, with its ETag.

        An ETag changes whenever its object is written to.
        """

    def names(self, path: str) -> list[str]:
        return sorted(self.etags(path))

    def remove(self, path: str) -> None: ...

    def tidy(self, path: str) -> None:
        """Remove what killed writers left under a path."""


def is_url(location: str) -> bool:
    return "://" in location


def locate(location: str, base: Path) -> str:
    """Return a store's location in a form that holds from any folder."""
    if not is_url(location):
        return str((base / location).resolve())
    if not location.startswith(_S3) or not location.removeprefix(_S3).partition("/")[0]:
        raise InputError("store-address", store=location)
    return location.rstrip("/")


def open_store(location: str) -> Store:
    return _Bucket(locate(location, Path())) if is_url(location) else _Folder(Path(location))


@contextmanager
def overlapping(request: Callable[[T], R], items: Iterable[T]) -> Iterator[Iterator[R]]:
    """Make several requests of a store at once, since each mostly waits. Results come in order."""
    pool = ThreadPoolExecutor(_REQUESTS_AT_ONCE)
    try:
        yield pool.map(request, items)
    finally:
        pool.shutdown(cancel_futures=True)


class _Folder(Store):
    def __init__(self, root: Path) -> None:
        self._root = root

    def prepare(self) -> None:
        with self._explained():
            self._root.mkdir(parents=True, exist_ok=True)

    def get(self, path: str) -> bytes | None:
        with self._at(path) as file:
            return file.read_bytes() if file.is_file() else None

    def put(self, path: str, content: bytes) -> None:
        with self._at(path) as file, replacing(file) as draft:
            draft.write(content)

    def etags(self, path: str) -> dict[str, str]:
        with self._at(path) as folder:
            return dict(_files(folder))

    def remove(self, path: str) -> None:
        with self._at(path) as file:
            file.unlink(missing_ok=True)
            sync(file.parent)

    def tidy(self, path: str) -> None:
        with self._at(path) as folder:
            for each in {draft.parent for draft in folder.rglob(".*.part")}:
                remove_abandoned(each)

    @contextmanager
    def _at(self, path: str) -> Iterator[Path]:
        with self._explained():
            self._root.stat()  # A share that isn't mounted must not read as an empty store.
            yield extended(self._root) / path

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise DeniedError("store-denied", store=self._root, reason=error.strerror) from error
        except OSError as error:
            reason = error.strerror
            raise UnreachableError("store-unusable", store=self._root, reason=reason) from error


def _files(folder: Path, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each file's path and ETag, but for drafts. Another process may be removing some."""
    entries = []
    with suppress(FileNotFoundError, NotADirectoryError):
        entries = list(os.scandir(folder))
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from _files(folder / entry.name, f"{prefix}{entry.name}/")
        elif entry.is_file() and not entry.name.startswith("."):
            with suppress(FileNotFoundError):
                stat = entry.stat()
                yield prefix + entry.name, f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


class _Bucket(Store):
    """Credentials and endpoint come from the usual AWS variables and files."""

    def __init__(self, url: str) -> None:
        try:
            from s3fs import S3FileSystem
        except ImportError as error:
            raise InputError("store-needs-extra", store=url) from error
        self._url = url
        self._bucket, _, self._prefix = f"{url}/".removeprefix(_S3).partition("/")
        # One request at a time for an object. Otherwise a read starts with HEAD, whose answer has
        # no body, and so can't tell a wrong secret or a missing bucket from a missing object.
        self._fs = S3FileSystem(
            use_listings_cache=False, skip_instance_cache=True, max_concurrency=1
        )

    def prepare(self) -> None:
        """Buckets and their permissions are their owners' to make."""

    def get(self, path: str) -> bytes | None:
        with self._explained():
            try:
                return bytes(self._fs.cat_file(f"{self._url}/{path}"))
            except FileNotFoundError as error:
                if _s3_code(error) == "NoSuchBucket":
                    raise
                return None

    def put(self, path: str, content: bytes) -> None:
        with self._explained():
            answer = self._fs.pipe_file(f"{self._url}/{path}", content)
        if answer and "ETag" not in answer:  # A portal's page says 200 to anything.
            raise UnreachableError("store-not-s3", store=self._url)

    def etags(self, path: str) -> dict[str, str]:
        """s3fs's own listings take a missing bucket for an empty one."""
        prefix, etags = f"{self._prefix}{path}/", dict[str, str]()
        request = {"Bucket": self._bucket, "Prefix": prefix}
        while True:
            with self._explained():
                page = self._fs.call_s3("list_objects_v2", **request)
            for found in page.get("Contents", []):
                if not found["Key"].endswith("/"):  # Consoles make these, to stand for folders.
                    etags[found["Key"].removeprefix(prefix)] = found["ETag"]
            if not page.get("IsTruncated"):
                return etags
            request["ContinuationToken"] = page["NextContinuationToken"]

    def remove(self, path: str) -> None:
        with self._explained():
            self._fs.rm_file(f"{self._url}/{path}")

    def tidy(self, path: str) -> None:
        """A write to S3 that is cut short leaves no object."""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # s3fs, botocore and aiohttp share no narrower root.
            fault = _S3_FAULTS.get(_s3_code(error), "store-unusable")
            if isinstance(error, ValueError) and "endpoint" in str(error).lower():
                fault = "store-endpoint"
            kind = DeniedError if fault == "store-denied" else UnreachableError
            reason = str(error).rstrip(".") or type(error).__name__
            raise kind(fault, store=self._url, reason=reason) from error


def _s3_code(error: Exception) -> str:
    """Return the server's name for a failure, which s3fs keeps in its cause, or else our own."""
    response = getattr(error.__cause__, "response", None) or {}
    return str(response.get("Error", {}).get("Code", type(error).__name__))
