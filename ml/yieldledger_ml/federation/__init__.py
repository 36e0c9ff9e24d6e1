"""Federated training, on Flower's deployment runtime. It needs the [federated] extra."""

import logging
import os

# Flower reads these as it loads.
os.environ.update(FLWR_TELEMETRY_ENABLED="0", FLWR_DISABLE_UPDATE_CHECK="1")
logging.getLogger("flwr").addFilter(lambda record: "FLWR_LOG_LEVEL" in os.environ)
