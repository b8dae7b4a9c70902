name: Benchmarks

on:
  pull_request:
  # A pull request sees only its own caches and those of its base and the default branch.
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  presubmit:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      IREE_BENCHMARK_CACHE_SIZE: 2GB
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0  # The base revision is built too.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      - uses: actions/cache@v4
        with:
          path: ~/.cache/iree-bench
          key: iree-bench-${{ github.sha }}
          restore-keys: iree-bench-
      - name: Fill the cache for new pull requests
        if: github.event_name == 'push'
        run: scripts/build.sh
      - name: Build both sides and compare them
        if: github.event_name == 'pull_request'
        env:
          BASE: origin/${{ github.base_ref }}
        run: scripts/presubmit.sh --base "$BASE"
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('build/presubmit/reports/comparison.md') != '' }}
        run: cat build/presubmit/reports/comparison.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        with:
          name: benchmark-reports
          path: build/presubmit/reports
