# The functions that run on a phone or a board. This is POSIX sh, for mksh with toybox, BusyBox and
# dash alike: there is no awk. $session is the folder of this connection, which holds this file.

# Prints each file that can be read, under a heading with its path.
read_files() {
  head -n 100000 /dev/null "$@" 2>/dev/null
  return 0
}

# Prints a coarse clock that is always there, and a fine one that nearly always is.
now() {
  read -r uptime _ </proc/uptime
  echo "$uptime ${EPOCHREALTIME:-$(date +%s.%N)}"
}

# Usage: works_in PID FOLDER. It tells our process from a later one with the same id.
works_in() {
  [ "/proc/$1/cwd" -ef "$2" ]
}

read_load() {
  for _ in 1 2 3 4; do
    sleep 0.005
    read -r load </proc/loadavg && echo "$load"
  done
}

# Usage: write FILE PIECE... Where printf is a program, one argument cannot hold a long text.
write() {
  file=$1
  shift
  for piece; do printf %s "$piece"; done >"$file"
}

# Usage: start FOLDER SECONDS WATCH_MEMORY COMMAND... It runs in FOLDER/work.
start() {
  (
    unset $(env | grep -o '^BENCHMARK_[A-Z_]*')
    cd "$1/work" && shift &&
      exec setsid sh -c '. "$0"; supervise "$@"' "$session/device.sh" "$@"
  ) >/dev/null 2>&1 &
}

# Leads a process group of its own, so the time limit holds when the connection is gone, and
# reaches whatever the command has started.
supervise() {
  seconds=$1 watch_memory=$2
  shift 2
  echo $$ >../leader && [ -f "${0%/*}/open" ] || exit
  ulimit -c 0
  { sleep "$seconds"; now >../timed-out; kill -9 -$$; } &
  "$@" >../stdout 2>../stderr &
  pid=$!
  [ "$watch_memory" = no ] || sample_memory "$pid" >../memory &
  wait "$pid"
  status=$?
  now >../ended
  echo "$status" >../status
  kill -9 -$$
}

# The last step before the tool, so that the clock leaves out taskset and the shells.
become() {
  now >../started
  exec "$@"
}

sample_memory() {
  while sleep 0.005; do
    [ ! -s ../started ] || grep -h -e VmHWM -e iree-worker "/proc/$1/status" "/proc/$1"/task/*/comm
  done
}

# Usage: take_turns FOLDER READY_FILE SECONDS. The turns go on when the connection is gone, so that
# no process stays stopped, and each still meets its time limit.
take_turns() {
  setsid sh -c '. "$0"; rotate "$@"' "$session/device.sh" "$@" >/dev/null 2>&1 &
}

rotate() {
  cd "$1" || return
  starting=$(echo *)
  while [ -n "$starting" ]; do
    sleep 0.005
    still=""
    for launch in $starting; do
      if [ -s "$launch/work/$2" ]; then
        signal STOP "$launch"
      elif is_running "$launch"; then
        still="$still $launch"
      fi
    done
    starting=$still
  done
  running=yes
  while [ "$running" = yes ]; do
    running=no
    for launch in *; do
      is_running "$launch" && signal CONT "$launch" || continue
      running=yes
      sleep "$3"
      signal STOP "$launch"
    done
  done
  # One that was held between its last word and its end.
  for launch in *; do signal CONT "$launch"; done
}

is_running() {
  [ -d "$1" ] && [ ! -s "$1/status" ] && [ ! -e "$1/timed-out" ] && [ -f "${0%/*}/open" ]
}

# Usage: signal NAME LAUNCH. It reaches all that the launch has started.
signal() {
  read -r leader <"$2/leader" && works_in "$leader" "$2/work" && kill "-$1" "-$leader"
}

# Usage: hand_over FOLDER FILE... Prints a tar of the files that exist, and removes the folder.
hand_over() {
  folder=$1
  shift
  cd "$folder" || return
  for file; do
    shift
    [ ! -f "$file" ] || set -- "$@" "$file"
  done
  tar cf - "$@" && cd .. && rm -rf "$folder"
}

# Usage: stop_launches SESSION
stop_launches() {
  for launch in "$1"/launch-*/*; do
    read -r leader <"$launch/leader" && works_in "$leader" "$launch/work" || continue
    echo 137 >"$launch/status"
    kill -9 "-$leader"
  done 2>/dev/null
  return 0
}

# Usage: end_session SESSION. If the frequencies cannot be put back, their journal stays.
end_session() {
  # A script that was on its way when the run was interrupted looks for this file.
  rm -f "$1/open"
  stop_launches "$1"
  [ ! -f "$1/unpin" ] || sh "$1/unpin" || return
  rm -rf "$1"
  rmdir "${1%/*}" 2>/dev/null
  return 0
}

# Prints the name of each session, whether its keeper lives, and whether it has pinned frequencies.
list_sessions() {
  for other in "${session%/*}"/*; do
    alive=no pinned=no
    works_in "${other##*-}" "$other" && alive=yes
    [ -f "$other/unpin" ] && pinned=yes
    echo "${other##*/} $alive $pinned"
  done
}

# Usage: set_value FILE VALUE. A file that refuses the value that it has already is no failure.
set_value() {
  echo "$2" >"$1" || [ "$(cat "$1")" = "$2" ] || { echo "$1 refused the value $2" >&2; return 1; }
}

# Usage: has FILE SHA256
has() {
  [ -f "$1" ] && sum=$(sha256sum <"$1") && [ "${sum%% *}" = "$2" ]
}

# Usage: accept INCOMING FILE SHA256 MODE
accept() {
  has "$1" "$3" || { echo "${2##*/} was damaged on the way" >&2; return 1; }
  chmod "$4" "$1" && mkdir -p "${2%/*}" && mv -f "$1" "$2"
}
