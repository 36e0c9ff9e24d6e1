name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # Tests run release 0.2.0 from the history.
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install, with PyTorch's CPU build
        run: make install
        env:
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      - name: Download Fabric's official release, and check its pinned SHA-256
        run: .venv/bin/python -c "from yieldledger_network.programs import Programs; Programs.obtain()"
      - name: Install what the browser and Gateway tests use
        run: |
          sudo apt-get update -qq
          sudo apt-get install -qq --yes poppler-utils
          npm install --prefix tests/fabric/node --no-package-lock --omit=optional
          npm install --prefix tests/web --no-package-lock
      - run: make lint
      - run: make test

  macos:
    runs-on: macos-14
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: brew install libomp # For LightGBM and XGBoost.
      - run: make quick
      - run: make demo

  windows:
    runs-on: windows-2022
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python -m pip install --constraint requirements-dev.txt '.[ml,web]' pytest
      # The shared fixtures run Fabric's nodes, which Windows can't.
      - run: python -m pytest --noconftest tests/test_docs.py -k tutorial
      - run: yieldledger demo --out demo
      - run: yieldledger trace bulletin.html
        working-directory: demo
