name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.x"]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the upgrade tests run the released commit
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install a Python that aider supports
        id: aider-python
        uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          update-environment: false
      - name: Install micromamba, with which .ci/run installs Gitea and a new git
        uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - name: Fail if Gitea's tests would be skipped
        run: micromamba --version
      - name: Allow the namespaces that keep agent CLIs offline
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install the test tools, and run every test with REQUIRE_TEST_TOOLS set
        run: .ci/run
        env:
          AIDER_PYTHON: ${{ steps.aider-python.outputs.python-path }}

  macos:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.x"]
    runs-on: macos-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # the upgrade tests run the released commit
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install PostgreSQL, Git LFS and git-crypt
        run: |
          brew install git-crypt git-lfs postgresql@17
          echo "$(brew --prefix postgresql@17)/bin" >> "$GITHUB_PATH"
      - name: Run the sandbox's profile under sandbox-exec, and what else only a Mac can show
        run: scripts/test tests/sandbox/test_macos_profile.py tests/product/test_macos.py
      - run: scripts/install-test-toolchains
        if: ${{ !cancelled() }}
      - name: Run every test. Those that need Linux, Gitea or an agent CLI skip, and say why
        if: ${{ !cancelled() }}
        run: scripts/test
