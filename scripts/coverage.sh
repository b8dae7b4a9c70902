#!/usr/bin/env bash
# Runs all tests, and prints the package's line coverage. Child processes count too.
# Arguments go to pytest.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/.."
coverage=(scripts/venv.sh --extras dev coverage)
"${coverage[@]}" erase
"${coverage[@]}" run -m pytest --numprocesses auto --dist worksteal "$@"
"${coverage[@]}" combine --quiet
"${coverage[@]}" report --skip-covered --precision 1
