"""Work that runs outside a request, so that a page answers at once and a reload loses nothing."""

import secrets
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, Generic, TypeVar
from weakref import WeakValueDictionary

from werkzeug.exceptions import Gone

from yieldledger import CancelledError, Preview, Progress, speaking, watching
from yieldledger.problems import language

T = TypeVar("T")

PATIENCE = 0.15
"""The seconds that a page waits for a task before it shows its progress instead."""

by_id: WeakValueDictionary[str, "BackgroundTask[Any]"] = WeakValueDictionary()


class UnfinishedError(Exception):
    """A page needs a task that is still running. Its progress is shown in the page's place."""

    def __init__(self, task: "BackgroundTask[Any]") -> None:
        self.task = task


class Approval:
    """What a task wants to sign. It has an id of its own, so that a stale page can't approve it."""

    def __init__(self, previews: list[Preview]) -> None:
        self.id, self.previews = secrets.token_hex(8), previews
        self.answered = threading.Event()


class BackgroundTask(Generic[T]):
    def __init__(
        self, title: str, work: Callable[["BackgroundTask[T]"], T], stoppable: bool = False
    ) -> None:
        """Start `work`. `title` is the catalogue's code for it."""
        self.id, self.title, self.stoppable = secrets.token_hex(8), title, stoppable
        self.progress: Progress | None = None
        self.approval: Approval | None = None
        self.stopping = False
        self.page = ""
        """The path of the page that last waited for it."""
        self._future: Future[T] = Future()
        by_id[self.id] = self
        threading.Thread(target=self._run, args=(work, language()), daemon=True).start()

    @property
    def done(self) -> bool:
        return self._future.done()

    @property
    def error(self) -> BaseException | None:
        return self._future.exception() if self.done else None

    def finish(self, patience: float | None = PATIENCE) -> None:
        if not wait([self._future], patience).done:
            raise UnfinishedError(self)

    def result(self, patience: float | None = PATIENCE) -> T:
        self.finish(patience)
        return self._future.result()

    def stop(self) -> None:
        """Stop at the next step that may be stopped. Signing never is one."""
        self.stopping = self.stoppable
        if approval := self.approval:
            self.answer(approval.id)

    def answer(self, id: str | None) -> None:
        approval = self.approval
        if approval and approval.id == id:
            self.approval = None
            approval.answered.set()

    def approve(self, previews: list[Preview]) -> bool:
        """Wait, in the task's own thread, until the user has seen what would be signed."""
        if any(preview.changes_ledger for preview in previews):
            self.approval = approval = Approval(previews)
            if not self.stopping:
                approval.answered.wait()
        self._report(self.progress)
        return True

    def _run(self, work: Callable[["BackgroundTask[T]"], T], wanted: str) -> None:
        try:
            with speaking(wanted), watching(self._report):
                self._future.set_result(work(self))
        except BaseException as error:  # The page that asks for the result raises it again.
            self._future.set_exception(error)

    def _report(self, progress: Progress | None) -> None:
        if self.stopping:
            raise CancelledError
        self.progress = progress


class Recent(Generic[T]):
    """The last few things that were used, by key. Nothing outlives the server."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._kept: OrderedDict[str, T] = OrderedDict()
        self.lock = threading.RLock()

    def add(self, item: T, key: str | None = None) -> str:
        key = key or secrets.token_hex(12)
        with self.lock:
            self._kept.pop(key, None)
            self._kept[key] = item
            if len(self._kept) > self._most:
                self._kept.popitem(last=False)
        return key

    def get(self, key: str) -> T | None:
        with self.lock:
            if key in self._kept:
                self._kept.move_to_end(key)
            return self._kept.get(key)

    def discard(self, key: str) -> None:
        with self.lock:
            self._kept.pop(key, None)

    def items(self) -> list[tuple[str, T]]:
        with self.lock:
            return list(self._kept.items())

    def __getitem__(self, key: str) -> T:
        if (item := self.get(key)) is None:
            raise Gone
        return item


class Cache:
    """Results that hold until their version changes. Requests for the same one share its task."""

    def __init__(self, most: int) -> None:
        self._tasks = Recent[tuple[Hashable, BackgroundTask[Any]]](most)

    def get(self, key: str, version: Hashable, work: Callable[[], T], patience: float | None) -> T:
        with self._tasks.lock:
            held = self._tasks.get(key)
            if held is None or held[0] != version:
                self._tasks.add(
                    held := (version, BackgroundTask("web-verifying", lambda _: work())), key
                )
        task: BackgroundTask[T] = held[1]
        task.finish(patience)
        if task.error:  # It is shown once, and the next request tries again.
            self._tasks.discard(key)
        return task.result()
