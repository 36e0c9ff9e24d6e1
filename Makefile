PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: install demo test quick lint bench pin network-up network-down network-wipe

install: $(READY)

$(READY): pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements-dev.txt --editable '.[ml,web,s3,dask,federated,dev]'
	touch $@

demo: $(READY)
	$(BIN)/yieldledger demo --out demo

test: $(READY)
	$(BIN)/pytest --numprocesses auto --dist loadgroup

quick: $(READY)
	$(BIN)/pytest --numprocesses auto -k 'not fabric and not s3 and not durability' \
		tests/chaincode tests/client tests/ml/data tests/ml/test_pipeline.py tests/releases

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks

pin: $(READY)
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements-dev.txt

network-up network-down network-wipe: network-%: $(READY)
	$(BIN)/yieldledger network $*
