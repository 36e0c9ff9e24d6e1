"""A Hyperledger Fabric channel as the ledger.

`verification` checks blocks offline, `gateway` talks to peers, and `backend` joins the two for a
workspace.
"""
