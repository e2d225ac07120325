name: tests

# Code from a pull request runs on GitHub's own machines only, never on the GPU runners.
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.15", "3.11"] # a bundle runs on the GPU machine's own Python
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: pip install "nox[uv]"
      - run: nox -s lint
      - run: nox -s tests
