"""Members with synthetic millet, each in its own workspace on one embedded ledger."""

import socket
from concurrent.futures import ThreadPoolExecutor

import polars as pl

import yieldledger
import yieldledger_ml
from tests.synthetic import senegal
from yieldledger.ledger.identity import Identity
from yieldledger.ledger.members import AddMember

TARGET = "yield_t_ha"
SYNTHETIC = yieldledger.ReadOptions(synthetic=True)
DATA = ("--dataset", "millet", "--target", TARGET)


def millet(part, first_year=2016, parts=4):
    """One member's zones. The last harvest is 2023's."""
    frame = senegal(years=14)
    zones = frame["zone"].unique(maintain_order=True).to_list()[part % parts :: parts]
    return frame.filter(pl.col("zone").is_in(zones), pl.col("year") >= first_year)


def consortium(folder, frames):
    """Each organisation certifies its frame, in a store that no other reads."""
    first, workspaces = next(iter(frames)), {}
    for org, frame in frames.items():
        join = {"join": folder / first} if workspaces else {}
        workspace = yieldledger.init(org, folder / org, store=str(folder / org / "store"), **join)
        if workspaces:
            member = AddMember(org, Identity.load(workspace.authority_file).pem.decode(), True)
            founder = workspaces[first]
            founder.ledger.change_membership(member, Identity.load(founder.authority_file))
        workspaces[org] = workspace
        yieldledger.certify(frame, "millet", options=SYNTHETIC, workspace=workspace)
    return workspaces


def three_federated(folder):
    """The workspaces of three members that have finished `north/sahel`, over a real connection."""
    members = consortium(
        folder, {org: millet(n) for n, org in enumerate(["north", "south", "east"])}
    )
    federate(members, "sahel", "millet")
    return members


def federate(members, name, dataset):
    """The first member proposes, and the others join from threads."""
    first, *others = members
    data, address, joining = (dataset, TARGET), free_address(), []
    with ThreadPoolExecutor() as threads:

        def tell(news):
            for org in others if news.code == "federation-open" else []:
                where = {"address": address, "workspace": members[org]}
                joining.append(
                    threads.submit(yieldledger_ml.federate_join, f"{first}/{name}", *data, **where)
                )

        options = {"members": members, "address": address, "wait": 120, "tell": tell}
        done = yieldledger_ml.federate_propose(name, *data, workspace=members[first], **options)
    assert [one.result().hash for one in joining] == [done.hash] * len(others)
    return done


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return f"127.0.0.1:{taken.getsockname()[1]}"
