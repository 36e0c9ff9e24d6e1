import io
import unicodedata

import pytest

from yieldledger import InputError, VerificationError, decrypt, encrypting
from yieldledger.cli.options import passphrase

PASSPHRASE = "récolte de mil à Thiès"
CONTENT = b"synthetic " * 5000


@pytest.fixture(scope="module")
def encrypted():
    file = io.BytesIO()
    with encrypting(file, PASSPHRASE) as stream:
        stream.write(CONTENT)
    return file.getvalue()


def decrypted(content, passphrase=PASSPHRASE):
    decrypt(io.BytesIO(content), passphrase, into := io.BytesIO(), "a.backup")
    return into.getvalue()


def test_only_the_passphrase_opens_it_however_its_accents_are_spelt(encrypted):
    assert b"synthetic" not in encrypted
    assert decrypted(encrypted, unicodedata.normalize("NFD", PASSPHRASE)) == CONTENT
    with pytest.raises(InputError, match="isn't the passphrase"):
        decrypted(encrypted, PASSPHRASE.upper())


@pytest.mark.parametrize(
    "damage",
    [lambda c: c[:-1], lambda c: c[:40], lambda c: c[:200] + c[201:], lambda c: c + b"x"],
    ids=["cut", "cut in its header", "a byte lost", "extended"],
)
def test_damage_is_not_taken_for_a_wrong_passphrase(encrypted, damage):
    with pytest.raises(VerificationError, match="cut short or changed"):
        decrypted(damage(encrypted))


def test_a_short_passphrase_is_refused():
    with pytest.raises(InputError, match="at least 10"), encrypting(io.BytesIO(), "millet"):
        pass


def test_a_file_from_notepad_gives_the_passphrase_as_typed(tmp_path):
    (tmp_path / "secret.txt").write_text(f"{PASSPHRASE}\r\n", "utf-8-sig")
    assert passphrase(tmp_path / "secret.txt", new=True) == PASSPHRASE
