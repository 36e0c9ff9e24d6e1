"""The embedded ledger: one party's tamper-evident log, in SQLite."""
