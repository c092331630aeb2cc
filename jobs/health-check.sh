#!/bin/bash
# Slurm's HealthCheckProgram: drains this node if it does not meet the cluster's spec. It sends nothing, and never
# resumes a node. Slurm passes no arguments, so call it from a wrapper to give others.
# Usage: health-check.sh [SPEC [OPTIONS OF DOCTOR]]
set -uo pipefail
jobs=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
die() { echo "health-check: $*" >&2 && exit 2; }
# shellcheck source=jobs/lib/launch.sh
source "$jobs/lib/launch.sh"
export PATH=${PATH:-/usr/bin:/bin}
fabscope=$(find_program) || exit
node=${SLURMD_NODENAME:-$(hostname -s)}

# Slurm kills a health check after 60 s.
reason=$(FABSCOPE_HOST=$node timeout -k 2 30 "$fabscope" doctor --spec "${1:-/etc/fabscope/spec.toml}" --format reason "${@:2}")
case $? in
  0) exit 0 ;;
  1) ;;
  124 | 137) reason='the check of the adapters hung' ;;
  *) die "the check could not run, so $node stays as it is" ;;
esac
# Another's reason for a drain stays.
[[ $(sinfo -h -N -n "$node" -t drain,down -o %N) ]] || scontrol update NodeName="$node" State=DRAIN Reason="fabscope: $reason"
exit 1
