"""The administrators' guide, run as written, with an address on loopback for each host."""

from tests.network.guide import HOSTS, Administrators, Host, sections
from tests.network.support import new_address


def test_the_guide_runs_as_written_and_no_key_changes_hands(root):
    shared = {"YIELDLEDGER_PASSPHRASE": "only for this test"}
    administrators = Administrators(
        {
            name: Host(
                root / name,
                shared | {"ORG": org, "HOST": new_address(), "STORE": f"{root}/stores/{org}"},
            )
            for name, org in HOSTS.items()
        }
    )
    for blocks in sections().values():
        for block in blocks:
            administrators.follow(block)
    assert administrators.crossed_keys() == []
    statistics, markets = administrators.hosts["statistics"], administrators.hosts["markets"]
    statistics.succeed("yieldledger certify synthetic-millet-2024.csv --dataset millet")
    statistics.succeed("yieldledger doctor")
    assert markets.run("yieldledger status").returncode
