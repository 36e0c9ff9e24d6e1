"""Grants over the years: models, new and stolen keys, second offices, and separate stores."""

import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.client.support import branch_office, log_run
from tests.support import invoke, yields
from yieldledger import (
    InputError,
    NoGrantError,
    VerificationError,
    Workspace,
    add_member,
    add_store,
    backup,
    certify,
    dispute,
    fetch,
    init,
    load_model,
    publish_key,
    report_stolen,
    restore,
    revoke_key,
    rotate_key,
    share,
    status,
    unshare,
    who_may_read,
)
from yieldledger.workspace import announcements, objects
from yieldledger_chaincode.messages import encode

MILLET = "statistics/millet"


@pytest.fixture
def owner(consortium, logged):
    return consortium["statistics"]


@pytest.fixture
def analyst(consortium, logged):
    return consortium["research"]


def extend(owner, year):
    certify(yields({("Kolda", year): 0.7}), "millet", workspace=owner)


def copied(workspace):
    """What a thief has, who goes on reading the ledger and the store."""
    home = shutil.copytree(workspace.home, workspace.home.with_name("thief"))
    return Workspace(home, workspace.config)


def test_rotation_on_either_side_loses_nothing(owner, analyst):
    for year, workspace in enumerate([owner, analyst], 2004):
        revoke_key(rotate_key(workspace=workspace).old_key, workspace=workspace)
        extend(owner, year)
    assert [fetch(MILLET, workspace=each).records for each in (owner, analyst)] == [11, 11]
    assert load_model(analyst, "millet").files


def test_a_lost_signing_key_loses_no_data(owner):
    owner.identity_file.unlink()
    rotate_key(workspace=owner)
    assert fetch(MILLET, workspace=owner).records == 9


def test_an_earlier_encryption_key_that_is_lost_stops_a_backup(owner):
    rotate_key(workspace=owner)
    shutil.rmtree(owner.home / "encryption-keys")
    with pytest.raises(VerificationError, match="missing"):
        backup("new.backup", encrypt=False, workspace=owner)


def test_a_backup_from_before_a_rotation_reads_on_until_its_key_is_revoked(owner, tmp_path):
    backup("old.backup", encrypt=False, workspace=owner)
    rotate_key(workspace=owner)
    extend(owner, 2004)
    old = Workspace(restore("old.backup", tmp_path / "old").home, owner.config)
    assert fetch(MILLET, workspace=old).records == 10


@pytest.mark.parametrize("victim", ["statistics", "research"])
@pytest.mark.parametrize("remedy", ["report", "revoke"])
def test_a_stolen_key_reads_no_later_version(consortium, owner, analyst, victim, remedy):
    robbed = consortium[victim]
    thief, key = copied(robbed), rotate_key(workspace=robbed).old_key
    if remedy == "revoke":
        revoke_key(key, workspace=robbed)
    else:
        following = robbed.ledger.view().checkpoint.height + 1
        report_stolen(key, "Laptop lost", from_height=following, workspace=robbed)
    extend(owner, 2004)
    with pytest.raises(VerificationError) as caught:
        fetch(MILLET, workspace=thief)
    assert caught.value.problem.code in ("key-not-given", "key-held-elsewhere")
    assert fetch(MILLET, workspace=analyst).records == 10


@pytest.mark.parametrize("victim", ["statistics", "research"])
@pytest.mark.parametrize("remedy", ["report", "revoke"])
def test_the_keys_from_before_a_rotation_end_with_the_workspace_s(
    consortium, owner, analyst, victim, remedy
):
    robbed = consortium[victim]
    first = rotate_key(workspace=robbed).old_key  # Nobody thinks of revoking it.
    thief, key = copied(robbed), rotate_key(workspace=robbed).old_key
    following = robbed.ledger.view().checkpoint.height + 1
    if remedy == "report":
        assert not report_stolen(key, "Laptop lost", from_height=following, workspace=robbed).in_use
    else:
        assert f"{first}, which it replaced" in invoke(victim, "identity", "revoke", key).stdout
    extend(owner, 2004)
    with pytest.raises(NoGrantError):
        fetch(MILLET, workspace=thief)
    assert fetch(MILLET, workspace=analyst).records == 10


def test_revoking_spares_other_offices_and_says_if_this_one_must_rotate(owner, tmp_path):
    office = branch_office(owner, tmp_path / "office")
    share("millet", "statistics", workspace=owner)
    laptop = copied(owner)
    revoked = revoke_key(rotate_key(workspace=laptop).signing_key, workspace=owner)
    assert (revoked.earlier_keys, revoked.in_use) == ([], True)
    revoke_key(rotate_key(workspace=owner).old_key, workspace=owner)
    extend(office, 2004)
    assert fetch(MILLET, workspace=owner).records == 10
    with pytest.raises(NoGrantError):
        fetch(MILLET, workspace=laptop)


def test_a_backup_from_before_the_stolen_key_must_rotate_too(owner, tmp_path):
    backup("old.backup", encrypt=False, workspace=owner)
    key = rotate_key(workspace=owner).signing_key
    old = Workspace(restore("old.backup", tmp_path / "old").home, owner.config)
    assert report_stolen(key, "Laptop lost", from_height=1, workspace=old).in_use
    with pytest.raises(InputError, match="identity rotate"):
        extend(old, 2004)
    rotate_key(workspace=old)
    extend(old, 2004)
    with pytest.raises(NoGrantError):
        fetch(MILLET, workspace=owner)
    assert fetch(MILLET, workspace=old).records == 10


def test_a_key_that_is_reported_stolen_stores_nothing_more(owner):
    following = owner.ledger.view().checkpoint.height + 1
    report_stolen(owner.identity_file, "Laptop copied", from_height=following, workspace=owner)
    with pytest.raises(InputError, match="identity rotate"):
        extend(owner, 2004)
    with pytest.raises(InputError, match="identity rotate"):
        dispute(MILLET, "Kolda", 2001, "Too low", workspace=owner)
    rotate_key(workspace=owner)
    extend(owner, 2004)


def test_sharing_again_takes_old_keys_from_a_reader_s_thief(owner, analyst):
    thief, key = copied(analyst), rotate_key(workspace=analyst).old_key
    report_stolen(key, "Laptop lost", from_height=1, workspace=analyst)
    share("millet", "research", workspace=owner)
    with pytest.raises(NoGrantError):
        fetch(MILLET, workspace=thief)
    assert fetch(MILLET, workspace=analyst).records == 9


def test_a_grant_that_a_thief_signed_ends_with_the_report(consortium, owner):
    thief, weather = copied(owner), consortium["weather"]
    key = rotate_key(workspace=owner).old_key
    height = (
        share("millet", "weather", publishable=True, workspace=thief).history[-1].signature.height
    )
    extend(owner, 2004)
    report_stolen(key, "Laptop lost", from_height=height, workspace=owner)
    assert not fetch(MILLET, workspace=weather).publishable
    extend(owner, 2005)
    with pytest.raises(NoGrantError, match="doesn't share"):
        fetch(MILLET, workspace=weather)
    assert [grant.reader for grant in who_may_read(MILLET, workspace=weather).grants] == [
        "auditor",
        "research",
    ]
    assert "KEY REPORTED STOLEN" in invoke("auditor", "history", "--dataset", MILLET).stdout


def test_a_grant_made_while_a_version_is_written_opens_that_version(consortium, owner, monkeypatch):
    new_key = objects._new_key

    def overtaken(*asked):
        made = new_key(*asked)
        share("millet", "weather", workspace=owner)
        return made

    monkeypatch.setattr(objects, "_new_key", overtaken)
    extend(owner, 2004)
    assert fetch(MILLET, workspace=consortium["weather"]).records == 10


def test_a_key_planted_in_the_store_gets_nothing(consortium, owner, tmp_path):
    """The store's holder announces its own key under the owner's name, in two ways."""
    weather, view = consortium["weather"], owner.ledger.view()
    genuine, own = (announcements.own_announcement(each, view) for each in (owner, weather))
    impostor = Workspace(weather.home, replace(weather.config, org="statistics"))
    forged = [
        replace(genuine, encryption_key=own.encryption_key),
        announcements.own_announcement(impostor, view),
    ]
    for number, each in enumerate(forged):
        content = encode(each).decode()
        owner.store("statistics").put(f"statistics/announcements/{number}", content.encode())
        (tmp_path / "key.json").write_text(content)
        with pytest.raises(InputError, match="forged"):
            share("millet", "statistics", key="key.json", workspace=owner)
    weather.ledger.submit(*forged)
    share("millet", "statistics", workspace=owner)
    extend(owner, 2004)
    with pytest.raises(NoGrantError, match="wasn't given"):
        fetch(MILLET, workspace=impostor)


def test_a_second_office_reads_once_the_first_has_shared_with_its_own_organisation(owner, tmp_path):
    office = branch_office(owner, tmp_path / "office")
    with pytest.raises(NoGrantError, match="share --with statistics"):
        fetch(MILLET, workspace=office)
    saved = backup("office.backup", encrypt=False, workspace=office)
    assert "backup-unchecked" in [note.code for note in saved.notes]
    assert restore("office.backup", "again").damage == []
    assert len(share("millet", "statistics", workspace=owner).grants) == 2
    extend(office, 2004)
    assert fetch(MILLET, workspace=owner).records == 10


def test_a_model_goes_only_to_those_who_may_read_its_data(consortium, owner, analyst, tmp_path):
    weather = consortium["weather"]
    with pytest.raises(InputError, match=f"share --dataset {MILLET} --with weather"):
        share("millet", "weather", of="model", workspace=analyst)
    share("millet", "weather", workspace=owner)
    share("millet", "weather", of="model", workspace=analyst)
    first = load_model(weather, "research/millet")
    unshare("millet", "weather", workspace=owner)
    log_run(analyst, MILLET, tmp_path)
    with pytest.raises(NoGrantError):
        load_model(weather, "research/millet")
    assert load_model(weather, first.entry.id).files == first.files


def test_an_owner_s_model_takes_no_later_values_to_a_reader_it_shut_out(owner, analyst, tmp_path):
    log_run(owner, MILLET, tmp_path)
    share("millet", "research", of="model", workspace=owner)
    unshare("millet", "research", workspace=owner)
    extend(owner, 2004)
    log_run(owner, MILLET, tmp_path)
    with pytest.raises(NoGrantError):
        load_model(analyst, MILLET)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("share --dataset millet --with reserch", "Its members are"),
        ("share --dataset milet --with research", "It has: statistics/millet"),
        ("share --with research", "--dataset NAME or --model NAME"),
        ("share --model research/millet --with weather", "Only research"),
        ("share --dataset soil --with research", "is public"),
        ("unshare --dataset millet --with weather", "never shared"),
        ("store add research", "has announced a store"),
    ],
)
def test_a_slip_is_named_and_changes_nothing(owner, words, message):
    before = certify(yields(), "soil", public=True, workspace=owner).checkpoint
    assert message in invoke("statistics", *words.split(), code=2).stderr
    assert status(owner).checkpoint == before


def test_repeating_a_command_adds_no_entry_and_keeps_a_grant_publishable(owner):
    words = ["share", "--dataset", "millet", "--with", "research"]
    first = invoke("statistics", *words, "--publishable").stdout
    assert invoke("statistics", *words).stdout == first
    assert "research (may publish)" in invoke("auditor", "status").stdout
    assert "omettent" in invoke("statistics", *words, "--no-publishable", "--lang", "fr").stdout


@pytest.fixture
def apart(tmp_path, monkeypatch):
    """Two members, each with a store of its own."""
    monkeypatch.chdir(tmp_path)
    founder = init("research", "research", store="research-store")
    weather = init("weather", "weather", join="research", store="weather-store")
    add_member(weather.home / "authority-certificate.pem", workspace=founder)
    certify(yields(), "rain", workspace=weather)
    return founder, weather


def test_an_announced_store_is_used_only_once_it_is_confirmed(apart):
    share("rain", "research", workspace=apart[1])
    fetching = ["fetch", "--dataset", "weather/rain", "--out", "rain.csv"]
    assert "yieldledger store add weather" in invoke("research", *fetching, code=2).stderr
    assert "weather-store" in invoke("research", "store", "add", "weather", code=2).stderr
    invoke("research", *fetching, code=2)
    invoke("research", "store", "add", "weather", "--yes")
    assert "not to publish" in invoke("research", *fetching).stdout


def test_a_reader_with_no_store_in_common_sends_its_key_as_a_file(apart, tmp_path):
    founder, weather = apart
    auditor = init("auditor", "auditor", join="research")
    add_member(auditor.home / "authority-certificate.pem", read_only=True, workspace=founder)
    assert not publish_key("auditor.json", workspace=auditor).on_ledger
    shutil.rmtree(tmp_path / "research-store" / "auditor")
    with pytest.raises(InputError, match="identity publish"):
        share("rain", "auditor", workspace=weather)
    share("rain", "auditor", key="auditor.json", workspace=weather)
    add_store("weather", "weather-store", workspace=auditor)
    assert fetch("weather/rain", workspace=auditor).records == 9


def test_one_s_own_store_moves_only_with_its_objects(apart, tmp_path):
    weather = apart[1]
    (tmp_path / "new").mkdir()
    with pytest.raises(InputError, match="Copy the folder weather"):
        add_store("weather", "new", workspace=weather)
    shutil.copytree(tmp_path / "weather-store", tmp_path / "new", dirs_exist_ok=True)
    found = {each.org: each for each in add_store("weather", "new", workspace=weather).stores}
    assert found["weather"].announced == found["weather"].used == str(tmp_path / "new")


def test_a_ledger_founded_in_a_folder_of_its_own_needs_nobody_s_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for org in ("statistics", "research"):
        (tmp_path / org).mkdir()
    invoke("statistics", "init", "--org", "statistics", "--ledger", "../common")
    with out_of_reach("statistics"):
        invoke("research", "init", "--org", "research", "--join", "../common")
    invoke("statistics", "member", "add", "../research/.yieldledger/authority-certificate.pem")
    with Workspace.open("statistics") as owner:
        certify(yields(), "millet", workspace=owner)
        share("millet", "research", workspace=owner)
    with out_of_reach("statistics"), Workspace.open("research") as analyst:
        assert fetch(MILLET, workspace=analyst).records == 9
        assert certify(yields(), "trials", workspace=analyst)
    held = b"".join(file.read_bytes() for file in Path("common").rglob("*") if file.is_file())
    keys = list(owner.home.glob("encryption-keys/*"))
    assert keys
    assert not any(secret in held for secret in (b"PRIVATE KEY", *map(Path.read_bytes, keys)))


@contextmanager
def out_of_reach(folder):
    Path(folder).rename("out-of-reach")
    yield
    Path("out-of-reach").rename(folder)


def test_founding_takes_no_ledger_s_place_and_leaves_none_if_it_fails(tmp_path):
    common, first = tmp_path / "common", init("statistics", tmp_path / "first")
    with pytest.raises(InputError, match="either founds"):
        init("weather", tmp_path / "second", ledger=common, join=tmp_path / "first")
    with pytest.raises(InputError, match="not a URL"):
        init("weather", tmp_path / "second", ledger="s3://bucket/ledger")
    with pytest.raises(InputError, match="Join it"):
        init("weather", tmp_path / "second", ledger=first.home)
    with pytest.raises(VerificationError):
        init("weather", tmp_path / "second", ledger=common, checkpoint=status(first).checkpoint)
    assert status(init("weather", tmp_path / "second", ledger=common)).members[0].org == "weather"


def test_a_joiner_is_told_of_the_founders_own_store(tmp_path):
    common, own = tmp_path / "common", str(tmp_path / "own")
    founder = init("statistics", tmp_path / "statistics", ledger=common, store=own)
    certify(yields(), "open", public=True, workspace=founder)
    with pytest.raises(NoGrantError, match="store add"):
        fetch("statistics/open", workspace=init("weather", tmp_path / "weather", join=common))
