# docs/tracking.md explains this. In the repository's settings, let Pages deploy from Actions.
name: Nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Anchor anew the cases whose ids match this pattern ("." for all)
        default: ""

concurrency: nightly

jobs:
  track:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    permissions:
      contents: write  # For the history's branch.
    outputs:
      page: ${{ steps.page.outcome }}
    env:
      NIGHTLY_TARGET: iree-benchmark-suites-host
      IREE_BENCHMARK_CACHE_SIZE: 2GB
      # Runners have unlike CPUs, and an anchor must run on them all.
      IREE_BENCHMARK_COMPILE_FLAGS: --iree-llvmcpu-target-cpu=x86-64-v3
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/iree-bench
          key: iree-bench-nightly-${{ github.run_id }}
          restore-keys: iree-bench-nightly-
      - name: Build, track and push
        env:
          REMOTE: https://x-access-token:${{ github.token }}@github.com/${{ github.repository }}
          ACCEPT: ${{ inputs.accept }}
        run: scripts/nightly.sh "$REMOTE" ${ACCEPT:+--accept --filter "$ACCEPT"}
      - id: page
        if: ${{ !cancelled() && hashFiles('build/nightly/site/index.html') != '' }}
        uses: actions/upload-pages-artifact@v3
        with:
          path: build/nightly/site

  publish:
    needs: track
    # Also after an alert, which fails the job above.
    if: ${{ !cancelled() && needs.track.outputs.page == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
