"""A Hyperledger Fabric channel as the ledger.

`blocks` and what it imports check blocks offline. `backend` and what it imports talk to peers.
"""
