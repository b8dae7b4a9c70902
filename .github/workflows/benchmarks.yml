name: Benchmarks

on:
  pull_request:

permissions:
  contents: read

concurrency:
  group: benchmarks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  presubmit:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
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
      - name: Build both sides and compare them
        env:
          BASE: origin/${{ github.base_ref }}
          IREE_BENCHMARK_CACHE_SIZE: 2GB
        run: scripts/presubmit.sh --base "$BASE"
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('build/presubmit/reports/comparison.md') != '' }}
        run: cat build/presubmit/reports/comparison.md >>"$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: benchmark-reports
          path: build/presubmit/reports
