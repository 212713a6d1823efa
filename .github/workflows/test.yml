name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.x"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the upgrade tests run the released commit
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - if: runner.os == 'Linux'
        name: Install PostgreSQL and test tools, and allow the namespaces that keep agent CLIs offline
        run: |
          sudo apt-get update -q
          sudo apt-get install -qy git-crypt git-lfs junit4 postgresql redis-server \
            libmaven-compiler-plugin-java libmaven-resources-plugin-java libsurefire-java
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
          scripts/install-test-agents
      - if: runner.os == 'macOS'
        name: Install PostgreSQL and git-crypt
        run: |
          brew install git-crypt postgresql@17
          echo "$(brew --prefix postgresql@17)/bin" >> "$GITHUB_PATH"
      - run: scripts/install-test-toolchains
      - run: scripts/test
