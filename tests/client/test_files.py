import os

import pytest

from yieldledger import InputError
from yieldledger.storage.files import write_file, writing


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
