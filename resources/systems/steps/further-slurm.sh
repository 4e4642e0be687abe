# A release of Slurm beside the system's, in /opt/slurm-VERSION. A family has build_slurm VERSION PREFIX.
# shellcheck shell=bash

is_pinned() { [[ $1 =~ ^[0-9]{2}\.[0-9]{2}$ && -v slurm_source_${1/./_} ]]; }

# Asked first, as the package tools would try for half an hour.
can_fetch_slurm() {
  local -n source=slurm_source_${1/./_}
  local url
  for url in "${source[@]:1}"; do
    curl --fail --silent --location --connect-timeout 10 --max-time 60 --retry 2 --output /dev/null "$url" && return
  done
  echo "install.sh: the source of Slurm $1 cannot be fetched from ${source[*]:1}" >&2
  return 1
}

add_slurm() (
  can_fetch_slurm "$1"
  # A controller may do this while it serves.
  renice --priority 19 --pid $BASHPID >/dev/null
  ionice --class idle --pid $BASHPID
  echo 1000 >/proc/self/oom_score_adj
  build_slurm "$1" "/opt/slurm-$1"
)
