#!/usr/bin/env bash
# Builds the benchmark suites into build/. Arguments go to CMake, as -DIREE_HOST_BIN_DIR=PATH.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
case " $* " in
  *" -h "* | *" --help "*)
    sed -n '2s/^# //p' "${BASH_SOURCE[0]}"
    exit
    ;;
esac

in_venv=("$root/scripts/venv.sh" --extras-for "$*")

"${in_venv[@]}" cmake -S "$root" -B "$root/build" -G Ninja "$@"
"${in_venv[@]}" cmake --build "$root/build" --target iree-benchmark-suites

shown=$root/
[[ $PWD != "$root" ]] || shown=""
printf '\nNext, run the cases that suit this machine:\n  %q run %q\n' \
  "${shown}.venv/bin/iree-bench" "${shown}build"
