#!/usr/bin/env bash
# Runs a command in the checkout's .venv, after setting that up with pinned versions if needed.
#   scripts/venv.sh [--extras dev,onnx | --extras-for "CMAKE OPTIONS"] COMMAND...
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv="$root/.venv"
extras=""
if [[ ${1:-} == --extras ]]; then
  extras=$2
  shift 2
elif [[ ${1:-} == --extras-for ]]; then
  [[ $2 != *IREE_BENCHMARK_ONNX=ON* ]] || extras+=,onnx
  [[ $2 != *IREE_BENCHMARK_PYTORCH=ON* ]] || extras+=,transformers
  [[ $2 != *IREE_BENCHMARK_TENSORFLOW=ON* ]] || extras+=,tensorflow
  remote=${IREE_BENCHMARK_REMOTE_CACHE:-}${IREE_BENCHMARK_REMOTE_EXECUTOR:-}
  [[ $2 != *IREE_BENCHMARK_REMOTE_* && -z $remote ]] || extras+=,remote
  extras=${extras#,}
  shift 2
fi

find_python() {
  local candidate
  for candidate in ${PYTHON:+"$PYTHON"} python3 python3.14 python3.13 python3.12 python3.11; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "error: Python 3.11 or later was not found. Install it, or name it in PYTHON." >&2
  return 3
}

# An environment holds absolute paths, so one that was moved with its checkout is made again.
if [[ $(cat "$venv/made-for" 2>/dev/null) != "$root" ]]; then
  python=$(find_python)
  [[ ! -e $venv/made-for ]] || rm -r "$venv"
  if ! "$python" -m venv "$venv" >&2; then
    echo "error: $python cannot make a virtual environment. On Debian: apt install python3-venv" >&2
    exit 3
  fi
  echo "$root" >"$venv/made-for"
fi

stamp="$venv/installed-$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum | tr ' ' -)"
if [[ ! -e $stamp-$extras ]]; then
  echo "Installing the pinned packages into $venv (once; about a minute)" >&2
  if ! (cd "$root" && "$venv/bin/python" -m pip install --disable-pip-version-check \
    --constraint constraints.txt --editable ".${extras:+[$extras]}") >"$venv/pip.log" 2>&1; then
    tail -n 15 "$venv/pip.log" >&2
    echo "error: pip failed; its whole log is $venv/pip.log. Check the network and pip's index." >&2
    exit 3
  fi
  # pip leaves an editable package uncompiled, which costs each step time where Python may not
  # write bytecode by itself.
  "$venv/bin/python" -m compileall -q "$root/build_tools/benchmarks/iree_bench"
  touch "$stamp-$extras" "$stamp-"
fi

export VIRTUAL_ENV="$venv" PATH="$venv/bin:$PATH"
exec "$@"
