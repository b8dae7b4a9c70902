#!/usr/bin/env bash
# Tracks a suite under IREE's newest release, and keeps the history in a branch of a git remote.
#   scripts/nightly.sh REMOTE [OPTIONS OF iree-bench track]
# It exits 1 for a new alert, once the history is pushed and the page is written. Variables:
#   NIGHTLY_SOURCE  The CMake project. [this checkout]
#   NIGHTLY_TARGET  What to build. [iree-benchmark-suites]
#   NIGHTLY_EXTRAS  The package's extras that its models need, as onnx,torch. [onnx]
#   NIGHTLY_BRANCH  The history's branch. [benchmark-history]
#   NIGHTLY_WORK    For Python's packages, the build and the history. [build/nightly]
#   NIGHTLY_SITE    Where the page goes, as index.html. [site in NIGHTLY_WORK]
set -euo pipefail

if [[ $# == 0 || $1 == -* ]]; then
  sed -n '2,10s/^# //p' "${BASH_SOURCE[0]}"
  [[ ${1:-} == -h || ${1:-} == --help ]] && exit || exit 2
fi
remote=$1
shift
[[ ! -d $remote ]] || remote=$(realpath "$remote")
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
work=$(realpath -m "${NIGHTLY_WORK:-$root/build/nightly}")
site=${NIGHTLY_SITE:-$work/site}
branch=${NIGHTLY_BRANCH:-benchmark-history}
history=$work/history

fail() {
  echo "error: $1" >&2
  exit 3
}
trap 'fail "the step above failed."' ERR

in_history() {
  GIT_TERMINAL_PROMPT=0 timeout 1800 git -C "$history" -c commit.gpgSign=false \
    -c user.name=iree-bench -c user.email=iree-bench@localhost "$@"
}

# Runs only add files, so a rebase has no conflicts.
catch_up() {
  local status=0
  in_history ls-remote --exit-code "$remote" "refs/heads/$branch" >/dev/null || status=$?
  [[ $status != 2 ]] || return 0 # The first night makes the branch.
  [[ $status == 0 ]] || fail "the history's remote cannot be read. Check its address and rights."
  in_history pull --quiet --rebase "$remote" "refs/heads/$branch" ||
    fail "the branch $branch cannot be joined with $history. See git status there."
}

commit() {
  in_history add --all
  in_history diff --cached --quiet || in_history commit --quiet --message "Add a run"
}

mkdir -p "$work"
exec 9>"$work/lock"
flock --nonblock 9 || fail "an earlier night still uses $work. Wait, or set NIGHTLY_WORK."

# An environment of its own, since the checkout's .venv pins IREE.
export PATH="$work/venv/bin:$PATH"
installed=$work/installed${NIGHTLY_EXTRAS:+-$NIGHTLY_EXTRAS}.toml
if ! cmp -s "$root/pyproject.toml" "$installed"; then
  echo "Installing the packages into $work/venv (once; this can take minutes)" >&2
  "${PYTHON:-python3}" -m venv "$work/venv"
  python -m pip install --quiet --editable "${root}[${NIGHTLY_EXTRAS:-onnx}]"
  cp "$root/pyproject.toml" "$installed"
fi
python -m pip install --quiet --upgrade iree-base-compiler iree-base-runtime

git init --quiet "$history"
commit # What a killed night recorded.
catch_up

# A module that does not compile is an alert. But if the build did not end, the tree is an old one.
cmake -S "${NIGHTLY_SOURCE:-$root}" -B "$work/build" -G Ninja
pending=$work/build/iree-bench/pending
touch "$pending"
cmake --build "$work/build" --target "${NIGHTLY_TARGET:-iree-benchmark-suites}" ||
  [[ ! -e $pending ]] || fail "the build stopped before it had built the suites."

status=0
iree-bench track "$work/build" --history "$history" --json "$work/track.json" "$@" || status=$?
[[ $status -le 1 ]] || exit "$status"

commit
for tries_left in 4 3 2 1 0; do
  in_history push --quiet "$remote" "HEAD:refs/heads/$branch" && break
  [[ $tries_left != 0 ]] || fail "the push was refused. The run is in $history, for the next push."
  catch_up
done
iree-bench report "$history" --html "$site/index.html"
exit "$status"
