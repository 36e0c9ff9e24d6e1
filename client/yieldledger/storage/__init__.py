"""Where bytes live off the ledger: files, stores, and sealed objects in a store."""
