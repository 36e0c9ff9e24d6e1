"""Where objects live off the ledger: a folder, or S3.

A store is trusted to keep objects private and available, never to keep them unchanged.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from yieldledger.errors import InputError, UnreachableError
from yieldledger.storage.files import PRIVATE, replacing

_S3 = "s3://"


class DeniedError(UnreachableError):
    """The store answered, and its permissions keep us out."""


class Store(Protocol):
    def prepare(self) -> None:
        """Make sure that the store exists."""

    def get(self, path: str) -> bytes | None: ...

    def put(self, path: str, content: bytes) -> None:
        """Write an object whole or not at all, and durably."""

    def names(self, path: str) -> list[str]: ...


def locate(location: str, base: Path) -> str:
    """Return a store's location in a form that holds from any folder."""
    if "://" in location and not location.startswith(_S3):
        raise InputError(f"A store is a folder or an s3:// URL, not {location}.")
    return location if location.startswith(_S3) else str(base / location)


def open_store(location: str, base: Path) -> Store:
    location = locate(location, base)
    return _Bucket(location) if location.startswith(_S3) else _Folder(Path(location))


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def prepare(self) -> None:
        with _reaching(self._root):
            self._root.mkdir(parents=True, exist_ok=True)

    def get(self, path: str) -> bytes | None:
        with self._at(path) as file:
            return file.read_bytes() if file.is_file() else None

    def put(self, path: str, content: bytes) -> None:
        with self._at(path) as file, replacing(file, PRIVATE) as draft:
            draft.write(content)

    def names(self, path: str) -> list[str]:
        with self._at(path) as folder:
            return sorted(file.name for file in folder.glob("[!.]*"))

    @contextmanager
    def _at(self, path: str) -> Iterator[Path]:
        with _reaching(self._root):
            self._root.stat()  # A share that isn't mounted must not read as an empty store.
            yield self._root / path


class _Bucket:
    """Credentials and endpoint come from the usual AWS variables and files."""

    def __init__(self, url: str) -> None:
        try:
            from botocore.exceptions import BotoCoreError
            from s3fs import S3FileSystem
        except ImportError as error:
            raise InputError(
                f"{url} needs the [s3] extra.", "In yieldledger's source: pip install '.[s3]'"
            ) from error
        self._url, self._failure = url.rstrip("/"), BotoCoreError
        self._fs = S3FileSystem(use_listings_cache=False, skip_instance_cache=True)

    def prepare(self) -> None:
        """Buckets and their permissions are their owners' to make."""

    def get(self, path: str) -> bytes | None:
        with _reaching(self._url, self._failure):
            try:
                return bytes(self._fs.cat_file(f"{self._url}/{path}"))
            except FileNotFoundError:
                return None

    def put(self, path: str, content: bytes) -> None:
        with _reaching(self._url, self._failure):
            self._fs.pipe_file(f"{self._url}/{path}", content)

    def names(self, path: str) -> list[str]:
        with _reaching(self._url, self._failure):
            return sorted(
                found.rpartition("/")[2] for found in self._fs.find(f"{self._url}/{path}")
            )


@contextmanager
def _reaching(store: object, failure: type[Exception] = OSError) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        raise DeniedError(f"The store {store} denies access: {error}.") from error
    except (OSError, failure) as error:
        raise UnreachableError(f"Can't use the store {store}: {error}.") from error
