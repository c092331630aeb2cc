# shellcheck shell=bash disable=SC2154  # each job sets `job` and `stages`, and options.sh the rest
# What a job is made of: begin "$@", then `measure` for each stage, then `finish`.
set -uo pipefail
jobs=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
# shellcheck source=jobs/lib/options.sh
source "$jobs/lib/options.sh"
# shellcheck source=jobs/lib/launch.sh
source "$jobs/lib/launch.sh"
# shellcheck source=jobs/lib/hosts.sh
source "$jobs/lib/hosts.sh"
# shellcheck source=jobs/lib/survey.sh
source "$jobs/lib/survey.sh"

most_requeues=20
signal=''
results=()
results_of_doctor=()
missing_stages=()

# The export of any other run begins with a warning.
is_complete() { [[ $("$fabscope" export "$1" 2>&1 | head -n 1) == src,* ]]; }

# The job gave its verdict, and no stage has anything left to measure.
is_finished() {
  local stage
  [[ -s $out/verdict.json ]] || return 1
  for stage in "${stages[@]}"; do [[ -f $out/$stage.h5 ]] || return 1; done
  for stage in "$out"/*.h5; do is_complete "$stage" || return 1; done
}

forget_verdict() { rm -f "$out"/{report.html,verdict.txt,verdict.json,drain.txt,good-hosts.txt}; }

# Results of other hosts, or of another day, must not pass for these.
claim_folder() {
  [[ $out == -* ]] && out=./$out
  { [[ $out ]] && mkdir -p "$out" && touch "$out/excluded.tsv"; } || die "cannot write to the folder '$out'"
  local listed
  listed=$(printf '%s\n' "${all_hosts[@]}" | LC_ALL=C sort)
  if compgen -G "$out/*.h5*" >/dev/null; then
    [[ $(cat "$out/hosts.txt" 2>/dev/null) == "$listed" ]] || die "$out holds a run on other hosts; choose another --out"
    is_finished && die "$out holds a finished run, whose verdict is in verdict.txt; to measure again, choose another --out"
    say "resuming the run in $out"
    forget_verdict
  else
    echo "$listed" >"$out/hosts.txt"
    : >"$out/excluded.tsv"
  fi
}

begin() {
  trap 'on_signal USR1' USR1
  trap 'on_signal TERM' TERM
  trap 'on_signal INT' INT
  read_options "$@"
  fabscope=$(find_program) || exit
  choose_doctor_options
  management=${management:-$(find_management_interface)} || exit
  keep_mpi_on_management_network
  ulimit -Sl hard
  claim_folder

  say "screening ${#all_hosts[@]} hosts; MPI stays on $management"
  mapfile -t hosts < <(hosts_not_excluded)
  exclude_sick_hosts
  ((${#hosts[@]} >= 2)) || die "fewer than two hosts can measure; $out/excluded.tsv says why"
}

stop_if_signalled() {
  [[ $signal ]] || return 0
  if [[ $signal == USR1 && ${SLURM_JOB_ID:-} ]] && ((${SLURM_RESTART_COUNT:-0} < most_requeues)); then
    say "time is running out; requeueing, to go on where this stopped"
    # Requeueing ends this script, and only then can the job be tied to the nodes that it began on.
    trap '' TERM
    scontrol requeue "$SLURM_JOB_ID" && scontrol update JobId="$SLURM_JOB_ID" ReqNodeList="$SLURM_JOB_NODELIST" &&
      exit 3
  fi
  say "stopped by SIG$signal; --out $out goes on from here"
  exit 3
}

# Compares the hosts with each other and probes each rail. The findings join the verdict.
doctor() {
  say "doctor on ${#hosts[@]} hosts"
  launch doctor --json "${doctor_options[@]}" >"$out/doctor.json"
  stop_if_signalled
  if grep -q '"verdict"' "$out/doctor.json"; then
    results_of_doctor=(--doctor "$out/doctor.json")
  else
    missing_stages+=(doctor)
  fi
}

# sweep NAME OPTIONS...: fills NAME.h5, and goes on without any host that dies meanwhile.
sweep() {
  local name=$1 status tries=0
  shift
  while :; do
    launch sweep -o "$out/$name.h5" --resume "$@" "${analysis_options[@]}" "${sweep_options[@]}" >>"$out/$name.txt"
    status=$?
    stop_if_signalled
    ((tries++))
    ((status != 0)) && exclude_sick_hosts && ((${#hosts[@]} >= 2)) && continue
    stop_if_signalled
    # What a lost host leaves undone is not bad usage.
    ((status == 2 && tries > 1)) && return 3
    return "$status"
  done
}

# measure NAME OPTIONS...: a sweep that counts towards the verdict.
measure() {
  say "$1 on ${#hosts[@]} hosts"
  sweep "$@"
  local status=$?
  if [[ -f $out/$1.h5 ]] && ((status != 2)); then
    results+=("$out/$1.h5")
  else
    ((${#results[@]} || status == 3)) || die "$1 could not run (status $status); the reason is above"
    missing_stages+=("$1")
  fi
}

# Many fabrics keep their rails apart on purpose, so a few hosts try it, outside the verdict.
rails_connect() {
  [[ -f $out/cross-rail.h5 ]] && return
  local hosts=("${hosts[@]:0:4}") probe=$out/cross-rail-probe.h5 options=(--rails cross --no-retest) rows
  is_sweep_option --test || options+=(--test send_lat)
  launch sweep -o "$probe" --force "${options[@]}" "${sweep_options[@]}" &>"$out/cross-rail-probe.txt"
  stop_if_signalled
  rows=$("$fabscope" export "$probe" 2>/dev/null)
  rm -f "$probe" "$probe".*
  awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
           $column["status"] == "ok" && $column["src_rail"] != $column["dst_rail"] { found = 1 }
           END { exit !found }' <<<"$rows" && return
  say "no pair answers across rails, so that stage is left out"
  return 1
}

# A stage of its own, so that checking costs the other stages' figures and time nothing.
check_payloads() {
  local options=(--pattern sample)
  is_sweep_option --verify || options+=(--verify)
  measure payloads "${options[@]}"
}

# A GPU's path is within its host, so a sample of partners shows it. Host memory beside it tells it from the fabric.
check_gpu_paths() {
  [[ $gpu == yes ]] || { [[ $gpu == auto ]] && grep -q '"gpu": {' "$out/doctor.json"; } || return 0
  local options=(--pattern sample "${gpu_options[@]}")
  is_sweep_option "--transport tcp" && return
  is_sweep_option --memory || options+=(--memory "host,gpu")
  is_sweep_option --verify || options+=(--verify)
  measure gpu "${options[@]}"
}

# keep_loaded NAME TIME: every port sends and receives across random halves of the fabric.
keep_loaded() {
  local options=(--pattern bisection --bidirectional --soak "$2") test=write_bw
  is_sweep_option "--transport tcp" && test=send_bw
  is_sweep_option --test || options+=(--test "$test")
  is_sweep_option --duration || options+=(--duration 200ms)
  measure "$1" "${options[@]}"
}

# One verdict over all the stages.
finish() {
  local inputs=("${results[@]}" "${surveys[@]}" "${results_of_doctor[@]}" --excluded "$out/excluded.tsv" "${analysis_options[@]}") status=0
  say "analysing"
  forget_verdict
  if ((${#results[@]})); then
    "$fabscope" analyze "${inputs[@]}" >"$out/verdict.txt"
    status=$?
  fi
  ((${#missing_stages[@]} == 0)) || say "these stages could not run: ${missing_stages[*]}"
  if ((status == 0 && ${#missing_stages[@]})); then
    echo "Verdict: incomplete. These stages could not run: ${missing_stages[*]}" | tee "$out/verdict.txt"
    exit 3
  fi
  cat "$out/verdict.txt"
  ((status <= 1 || status == 3)) || exit "$status"

  "$fabscope" analyze "${inputs[@]}" --json >"$out/verdict.json"
  "$fabscope" analyze "${inputs[@]}" --format drain >"$out/drain.txt"
  "$fabscope" analyze "${inputs[@]}" --format good-hosts >"$out/good-hosts.txt"
  "$fabscope" report "${inputs[@]}" -o "$out/report.html" >/dev/null
  [[ -f $out/report.html ]] && printf '\nOpen this report in a browser: %s\n' "$out/report.html"
  exit "$status"
}
