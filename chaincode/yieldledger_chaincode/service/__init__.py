"""Hosts the contract for a Fabric peer, as "chaincode as a service"."""

CHAINCODE = "yieldledger"
"""The chaincode's name on every channel.

It is no setting, because a checkpoint doesn't cover settings: an audit that could be pointed at
another name would pass with nothing in it.
"""

GRPC_OPTIONS = (("grpc.max_receive_message_length", 100 * 2**20),)
"""Fabric's own limit on a message. gRPC's default is less than a block."""
