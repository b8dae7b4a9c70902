#!/usr/bin/env bash
# Runs the quick tests. Arguments go to pytest, as: scripts/test.sh tests/suite -k legacy
# To run the slow tests too: scripts/test.sh -m ""
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
exec scripts/venv.sh --extras dev pytest --numprocesses auto --dist worksteal -m "not slow" "$@"
