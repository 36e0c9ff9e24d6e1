"""`python -m yieldledger_network ROLE`: be one service of this folder's node, as systemd needs."""

import sys

from yieldledger.errors import YieldLedgerError
from yieldledger_network.node import Node
from yieldledger_network.starting import serve

try:
    serve(Node.open(".").services[sys.argv[1]])
except YieldLedgerError as error:
    sys.exit(str(error))
