import os
import subprocess
import sys

import pytest

from yieldledger import InputError
from yieldledger.storage.files import making_folder, write_file, writing


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    write_file(tmp_path / "out.csv", b"old")
    with pytest.raises(ZeroDivisionError), writing(tmp_path / "out.csv") as file:
        file.write(b"new" * (1 // 0))
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"out.csv": b"old"}


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo])
def test_only_a_file_is_replaced(tmp_path, make):
    make(tmp_path / "out")
    with pytest.raises(InputError, match="not a file"):
        write_file(tmp_path / "out", b"new")


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to("shared.csv")
    write_file(tmp_path / "link", b"new")
    assert (tmp_path / "shared.csv").read_bytes() == b"new"


KILLED = """
import os, pathlib
from yieldledger.storage.files import making_folder, writing
with writing(pathlib.Path("a.backup")) as file, making_folder(pathlib.Path("restored")) as folder:
    (folder / "identity.pem").write_text("secret")
    os.kill(os.getpid(), 9)
"""


def test_the_next_write_clears_what_a_kill_left_and_spares_live_drafts(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path, check=False)
    assert len(list(tmp_path.iterdir())) == 2
    with writing(tmp_path / "slow") as slow, making_folder(tmp_path / "folder"):
        write_file(tmp_path / "quick", b"quick")
        slow.write(b"slow")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder", "quick", "slow"]
