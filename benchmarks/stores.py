"""Each kind of store that this machine can run: a folder, and a real S3 server."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from msgspec.structs import replace

from tests import s3
from yieldledger import Workspace


@contextmanager
def stores(scratch: Path) -> Iterator[dict[str, str]]:
    """Yield the location of each. Commands that start meanwhile can reach them too."""
    found = {"folder": str(scratch / "stores")}
    if not shutil.which("weed"):
        print("\nS3 is skipped: SeaweedFS's `weed` is not on PATH.")
        yield found
        return
    (server := scratch / "seaweedfs").mkdir()
    with s3.serving(server) as url, patch.dict(os.environ, s3.variables(url, "statistics")):
        yield found | {"S3": s3.STORE}


def use_store(folder: Path, store: str) -> Workspace:
    """Point a workspace at another store, for its own objects and everyone else's."""
    before = Workspace.open(folder)
    replace(before.config, store=store).save(before.home)
    workspace = Workspace.open(folder)
    workspace.store(None).prepare()
    return workspace
