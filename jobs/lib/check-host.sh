#!/bin/bash
# Usage: check-host.sh FABSCOPE FOLDER INTERFACE [OPTIONS OF DOCTOR]
# Runs on each host, and prints one line: "screened", the host, and "ok" or why it cannot take part.
# A bad port is no reason: the sweep reports it and still measures the host's other ports.
fabscope=$1 folder=$2 management=$3 host=${SLURMD_NODENAME:-$FABSCOPE_HOST}

answer() {
  printf 'screened\t%s\t%s\n' "$host" "$(tr -cd '[:print:]' <<<"${1:0:400}")"
  exit 0
}

output=$("$fabscope" --version 2>&1) || answer "fabscope does not start: $output"
[[ -d $folder ]] || answer "$folder is not there; is the shared file system mounted?"
grep -q "^ *$management:" /proc/net/dev || answer "there is no management interface $management"

output=$(FABSCOPE_HOST=$host "$fabscope" doctor --format host-reason "${@:4}" 2>&1)
status=$?
((status <= 1)) || answer "doctor ended with status $status: $output"
((status == 1)) && [[ $output ]] && answer "doctor: $output"
answer ok
