"""Nodes in folders of their own, each at its own address on loopback."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import pytest

from yieldledger import InputError
from yieldledger_network import hosting
from yieldledger_network.consortium import voting
from yieldledger_network.node import Node

FOUNDERS = ("statistics", "weather", "research")

heard = attrgetter("fingerprint")
"""An administrator who was told the right fingerprint."""


def new_address():
    if sys.platform != "linux":
        pytest.skip("only 127.0.0.1 is loopback here")
    return "127.{}.{}.{}".format(*random.SystemRandom().choices(range(1, 255), k=3))


def new_node(root, org, *, services=True, writer=True):
    host = new_address() if services else None
    hosting.init(root / org, org, host, 7050, str(root / "store"), writer=writer)
    return Node.open(root / org)


def found(root):
    """Found a consortium, and return its running nodes by name."""
    first, second, _ = nodes = [new_node(root, org) for org in FOUNDERS]
    file = root / "founding.json"
    voting.found(first, [node.public() for node in nodes], file)
    voting.sign(second, file, heard)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda node: hosting.join(node, file, heard), nodes))
    return dict(zip(FOUNDERS, nodes, strict=True))


def refuses(code, kind=InputError):
    return pytest.raises(kind, check=lambda error: error.problem.code == code)
