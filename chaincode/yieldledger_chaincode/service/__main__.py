"""`python -m yieldledger_chaincode.service`: serve the contract to peers, over mutual TLS."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from fabric_protos.peer.chaincode_shim_pb2 import ChaincodeMessage
from fabric_protos.peer.chaincode_shim_pb2_grpc import add_ChaincodeServicer_to_server

from yieldledger_chaincode.service import GRPC_OPTIONS
from yieldledger_chaincode.service.stream import Stream

_MOST_PEERS = 16
_OPTIONS = (
    *GRPC_OPTIONS,
    # By default gRPC shares a port that is taken, and a peer would reach either process.
    ("grpc.so_reuseport", 0),
    # An idle peer pings once a minute, which by default gets its connection closed.
    ("grpc.http2.min_ping_interval_without_data_ms", 30_000),
)


class _Servicer:
    def __init__(self, package_id: str) -> None:
        self._package_id = package_id

    def Connect(  # noqa: N802
        self, incoming: Iterator[ChaincodeMessage], _: object
    ) -> Iterator[ChaincodeMessage]:
        return Stream(self._package_id).answer(incoming)


def main() -> None:
    try:
        package_id, address = os.environ["CHAINCODE_ID"], os.environ["CHAINCODE_SERVER_ADDRESS"]
        key, certificate, peers_root = (
            Path(os.environ[name]).read_bytes()
            for name in ("CHAINCODE_TLS_KEY", "CHAINCODE_TLS_CERT", "CHAINCODE_CLIENT_CA_CERT")
        )
    except KeyError as error:
        sys.exit(f"Error: set {error.args[0]}, as docs/fabric.md describes.")
    except OSError as error:
        sys.exit(f"Error: can't read {error.filename}: {error.strerror}.")
    server = grpc.server(ThreadPoolExecutor(_MOST_PEERS), options=_OPTIONS)
    add_ChaincodeServicer_to_server(_Servicer(package_id), server)
    server.add_secure_port(
        address,
        grpc.ssl_server_credentials([(key, certificate)], peers_root, require_client_auth=True),
    )
    server.start()
    server.wait_for_termination()


if __name__ == "__main__":
    main()
