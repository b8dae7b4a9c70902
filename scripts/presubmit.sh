#!/usr/bin/env bash
# The pre-submit step, with all set-up. For its options: scripts/presubmit.sh --help
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
exec "$root/scripts/venv.sh" --extras-for "$*" iree-bench presubmit --source "$root" "$@"
