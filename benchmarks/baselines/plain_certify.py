"""Certifying as an analyst would script it, with pandas, JSON, SHA-256, HMAC and SQLite.

It neither stores the values nor signs. Usage: plain_certify.py certify|verify FILE.csv LEDGER.db
"""

import hashlib
import hmac
import json
import sqlite3
import sys

import pandas as pd


def seals_of(path: str) -> list[tuple[str, int, str]]:
    table = pd.read_csv(path)
    seals = []
    for (zone, year), record in table.groupby([table["zone"], table["date"].str[:4]]):
        text = json.dumps(record.sort_values("date").to_dict("records"), sort_keys=True)
        digest = hashlib.sha256(text.encode()).digest()
        seals.append((zone, int(year), hmac.digest(b"secret", digest, "sha256").hex()))
    return seals


if __name__ == "__main__":
    action, file, ledger = sys.argv[1:]
    with sqlite3.connect(ledger) as db:
        if action == "certify":
            db.execute("CREATE TABLE seals (zone, year, seal, PRIMARY KEY (zone, year))")
            db.executemany("INSERT INTO seals VALUES (?, ?, ?)", seals_of(file))
        elif set(seals_of(file)) != set(db.execute("SELECT * FROM seals")):
            sys.exit("The file differs from the ledger.")
