#!/usr/bin/env bash
# Runs the tests. Arguments go to pytest, as: scripts/test.sh tests/suite -k legacy
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
exec scripts/venv.sh --extras dev pytest --numprocesses auto --dist worksteal "$@"
