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
measured_any=''
all_hosts=()
verdict_options=()

# The job gave its verdict, and no stage has anything left to measure.
is_finished() {
  local stage
  [[ -s $out/verdict.json ]] || return 1
  for stage in "${stages[@]}"; do [[ -f $out/$stage.h5 ]] || return 1; done
  if [[ -f $out/stages.txt ]]; then
    while IFS= read -r stage; do [[ -f $out/$stage ]] || return 1; done <"$out/stages.txt"
  fi
  for stage in "$out"/*.h5; do [[ $("$fabscope" query state "$stage") == complete ]] || return 1; done
}

forget_verdict() {
  rm -f "$out"/{report.html,verdict.txt,verdict.json,drain.txt,resume.txt,good-hosts.txt,work-order.csv,metrics.prom}
}

# owe FILE...: without these the folder cannot pass, whoever analyses it.
owe() {
  local file
  for file; do grep -qsxF "$file" "$out/stages.txt" || echo "$file" >>"$out/stages.txt"; done
}

# keep FILE NAME: the folder holds all that its verdict rests on. A waiver's age counts, so the time is kept.
keep() { [[ -z $1 || $1 -ef $out/$2 ]] || cp -pL -- "$1" "$out/$2" || die "cannot copy $1 to $out"; }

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
    : >"$out/stages.txt"
  fi
  owe "${stages[@]/%/.h5}"
  # A stage that could not run may be turned off when the job is started again.
  [[ ${gpu:-} == no ]] && sed -i '/^gpu.h5$/d' "$out/stages.txt"
  save_options
  keep "$waivers" waivers.txt
  local accepted=${waivers:+$(realpath -- "$waivers").accepted}
  [[ -f $accepted ]] && keep "$accepted" waivers.txt.accepted
  keep "$node_name_map" node-name-map.txt
}

# A job that chooses among its hosts reads the options itself first.
begin() {
  trap 'on_signal USR1' USR1
  trap 'on_signal TERM' TERM
  trap 'on_signal INT' INT
  ((${#all_hosts[@]})) || read_options "$@"
  ((${#all_hosts[@]} >= 2)) || die "measuring needs two hosts or more"
  choose_doctor_options
  management=${management:-$(find_management_interface)} || exit
  keep_mpi_on_management_network
  ulimit -Sl hard
  [[ $earlier && $earlier -ef $out ]] && die "--out must be another folder than the earlier job's"
  claim_folder
  # Every stage is held to the earlier job's spec, unless there is another.
  if [[ $earlier && -z ${given[--spec]:-} ]]; then
    "$fabscope" query spec "$earlier/all-pairs.h5" >"$out/spec.toml" || exit 2
    if [[ -s $out/spec.toml ]]; then
      analysis_options+=(--spec "$out/spec.toml" --encoding "$out/spec.toml=UTF-8")
    else
      rm "$out/spec.toml"
    fi
  fi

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
  owe doctor.json
  launch doctor --json "${doctor_options[@]}" >"$out/doctor.json"
  "$fabscope" query doctor "$out/doctor.json" &>/dev/null || rm "$out/doctor.json"
  stop_if_signalled
}

# The earlier folder goes inside this one, as hard links where it can, so that this one can be moved alone.
follow_earlier_job() {
  [[ -d $out/before ]] && return
  local copy=$out/.before
  [[ $(realpath "$out")/ != "$(realpath "$earlier")"/* ]] || die "--out must not be inside the earlier job's folder"
  rm -rf "$copy"
  cp -al -- "$earlier/." "$copy" 2>/dev/null || { rm -rf "$copy" && cp -a -- "$earlier/." "$copy"; } || die "cannot copy $earlier"
  mv "$copy" "$out/before"
}

# sweep NAME OPTIONS...: fills NAME.h5, and goes on without any host that dies meanwhile.
# With `retest`, it begins from that file.
sweep() {
  local name=$1 status tries=0 start
  shift
  while :; do
    start=(--resume)
    [[ ${retest:-} && ! -f $out/$name.h5 ]] && start=(--retest "$retest")
    launch sweep -o "$out/$name.h5" "${start[@]}" "$@" "${analysis_options[@]}" "${sweep_options[@]}" >>"$out/$name.txt"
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
  owe "$1.h5"
  sweep "$@"
  local status=$?
  if [[ -f $out/$1.h5 ]] && ((status != 2)); then
    measured_any=yes
  else
    [[ $measured_any ]] || ((status == 3)) || die "$1 could not run (status $status); the reason is above"
    say "$1 could not run (status $status); the reason is above"
  fi
}

# Many fabrics keep their rails apart on purpose, so a few hosts try it, outside the verdict.
rails_connect() {
  [[ -f $out/cross-rail.h5 ]] && return
  local hosts=("${hosts[@]:0:4}") probe=$out/.cross-rail-probe.h5 options=(--rails cross --no-retest) joined
  is_sweep_option --test || options+=(--test send_lat)
  launch sweep -o "$probe" --force "${options[@]}" "${sweep_options[@]}" &>"$out/cross-rail-probe.txt"
  stop_if_signalled
  joined=$("$fabscope" query joined-rails "$probe" 2>/dev/null)
  rm -f "$probe" "$probe".*
  [[ $joined ]] && return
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
  local options=(--pattern sample "${gpu_options[@]}") with_gpus=()
  [[ $gpu == auto ]] && mapfile -t with_gpus < <("$fabscope" query gpu-hosts "$out/all-pairs.h5" 2>/dev/null)
  [[ $gpu == yes ]] || ((${#with_gpus[@]} >= 2)) || return 0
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

# One verdict over all the stages. Their files hold the spec, the topology and the cabling plan.
finish() {
  say "analysing"
  forget_verdict
  if [[ -z $measured_any ]]; then
    echo "Verdict: incomplete. No stage could run." | tee "$out/verdict.txt"
    exit 3
  fi
  "$fabscope" analyze "$out" --save "$out" "${verdict_options[@]}" "${encoding_options[@]}"
  local status=$?
  [[ -f $out/report.html ]] && printf '\nOpen this report in a browser: %s\n' "$out/report.html"
  exit "$status"
}
