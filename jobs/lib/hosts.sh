# shellcheck shell=bash disable=SC2154  # options.sh and job.sh set the variables
# Finding the hosts that would hang or end an MPI job, without using MPI.

hosts_at_once=64

ask_one_host() {
  local host=$1 command answer status
  shift
  if [[ ${SLURM_JOB_ID:-} ]]; then
    srun_on "$host"
    command+=(--overlap --mpi=none "$@")
  else
    read -ra command <<<"$ssh_command"
    command+=("$host" "$(printf '%q ' env "FABSCOPE_HOST=$host" ${LD_LIBRARY_PATH:+"LD_LIBRARY_PATH=$LD_LIBRARY_PATH"} "$@")")
  fi
  answer=$(timeout -k 2 "$host_timeout" "${command[@]}" </dev/null 2>&1)
  status=$?
  grep -am1 "^screened$(printf '\t')" <<<"$answer" && return
  ((status == 124 || status == 137)) && answer="no answer in $host_timeout s"
  printf 'screened\t%s\tunreachable: %s\n' "$host" "$(head -n 1 <<<"${answer:-status $status}" | tr -cd '[:print:]')"
}

# Prints "screened HOST RESULT" for each of `hosts`.
ask_hosts() {
  local check=(bash "$jobs/lib/check-host.sh" "$fabscope" "$(realpath "$out")" "$management" "${doctor_options[@]}")
  local answers='' command host running=0
  local -A answered=()
  if [[ ${SLURM_JOB_ID:-} ]]; then
    # One step is far cheaper than a step for each host, but one host can spoil it: the silent are asked again.
    srun_on "${hosts[@]}"
    answers=$(timeout -k 2 "$host_timeout" "${command[@]}" --overlap --mpi=none --kill-on-bad-exit=0 --no-kill \
      "${check[@]}" </dev/null 2>/dev/null | grep -a '^screened')
    echo "$answers"
    while IFS=$'\t' read -r _ host _; do answered[${host:-none}]=1; done <<<"$answers"
  fi
  for host in "${hosts[@]}"; do
    [[ ${answered[$host]:-} ]] && continue
    ((running++ < hosts_at_once)) || wait -n
    ask_one_host "$host" "${check[@]}" &
  done
  wait
}

hosts_not_excluded() { printf '%s\n' "${all_hosts[@]}" | grep -vxFf <(cut -f1 "$out/excluded.tsv"); }

# Moves the offenders from `hosts` to excluded.tsv. Succeeds if there were any.
# A host stays out for the rest of the run, since the earlier stages lack it.
exclude_sick_hosts() {
  local answers host result before=${#hosts[@]}
  answers=$(ask_hosts)
  # A signal may have ended the check rather than the host.
  [[ -z $signal ]] || return 1
  while IFS=$'\t' read -r _ host result; do
    [[ -z $host || $result == ok ]] && continue
    say "leaving out $host: $result"
    printf '%s\t%s\n' "$host" "$result" >>"$out/excluded.tsv"
  done <<<"$answers"
  mapfile -t hosts < <(hosts_not_excluded)
  ((${#hosts[@]} < before))
}
