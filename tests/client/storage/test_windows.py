"""Windows's locks and paths, imitated, since the suite runs on Linux."""

from pathlib import Path, PureWindowsPath

import pytest

import yieldledger
from tests.support import yields
from yieldledger import InputError
from yieldledger.storage import files
from yieldledger.storage.windows import extended_form


@pytest.fixture
def locks(monkeypatch):
    monkeypatch.setattr(files, "_OPEN_FILES_ARE_LOCKED", True)


@pytest.mark.skipif(not Path("/proc/self/fd").exists(), reason="it lists open files in /proc")
def test_no_file_is_open_in_a_new_or_restored_workspace_when_it_is_renamed(tmp_path, monkeypatch):
    rename, held = Path.rename, []

    def watched(draft, path):
        opened = (link.resolve() for link in Path("/proc/self/fd").iterdir())
        held.append([file for file in opened if draft in file.parents])
        return rename(draft, path)

    monkeypatch.setattr(Path, "rename", watched)
    workspace = yieldledger.init("statistics", tmp_path / "first")
    yieldledger.init("weather", tmp_path / "joined", join=tmp_path / "first")
    yieldledger.certify(yields(), "con", workspace=workspace)
    yieldledger.backup(tmp_path / "backup", encrypt=False, workspace=workspace)
    yieldledger.restore(tmp_path / "backup", tmp_path / "restored")
    assert held == [[], [], []]


def test_a_file_that_excel_holds_is_refused_before_it_is_written(tmp_path, monkeypatch, locks):
    files.write_file(book := tmp_path / "outlook.xlsx", b"old")

    def held(path, *_):
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", held)
        with pytest.raises(InputError) as refused:
            files.write_file(book, b"new")
    assert "such as Excel" in refused.value.message
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_lock_that_soon_ends_is_waited_out(tmp_path, monkeypatch, locks):
    replace, refusals = Path.replace, [PermissionError(), PermissionError()]

    def scanned(draft, path):
        if refusals:
            raise refusals.pop()
        return replace(draft, path)

    monkeypatch.setattr(Path, "replace", scanned)
    files.write_file(tmp_path / "checkpoint", b"new")
    assert (tmp_path / "checkpoint").read_bytes() == b"new"


def test_keys_and_the_workspace_are_restricted_while_still_empty(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(
        files,
        "restrict",
        lambda at: seen.append([*at.iterdir()] if at.is_dir() else at.read_bytes()),
    )
    yieldledger.init("statistics", tmp_path)
    assert seen[:3] == [[], b"", b""]


@pytest.mark.parametrize(
    ("path", "form"),
    [
        (r"C:\store", r"\\?\C:\store"),
        (r"\\server\share\store", r"\\?\UNC\server\share\store"),
        (r"\\?\C:\store", r"\\?\C:\store"),
    ],
)
def test_the_extended_form_of_a_drive_and_of_a_share(path, form):
    assert extended_form(PureWindowsPath(path)) == form
