name: Quick tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  quick:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.13"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: pip install -e ".[test]"
      - run: lmer2stan fit "Reaction ~ Days + (Days | Subject)" examples/sleepstudy.csv --seed 1
      - name: The same command in cmd.exe
        if: runner.os == 'Windows'
        shell: cmd
        run: lmer2stan fit "Reaction ~ Days + (Days | Subject)" examples/sleepstudy.csv --seed 1
      - run: pytest -m "not slow"
