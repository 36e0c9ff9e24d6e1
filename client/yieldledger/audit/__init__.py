"""What an auditor does: check a ledger offline, and follow entries up and down it."""
