# shellcheck shell=bash disable=SC2034,SC2154  # variables are shared with the job and the files beside this one
# The options that all jobs share.

say() { printf '%s %s: %s\n' "$(date +%T)" "$job" "$*" >&2; }

die() {
  printf '%s: %s\n' "$job" "$*" >&2
  exit 2
}

usage() {
  local newline=$'\n'
  cat <<USAGE
Usage: [sbatch -N NODES] $job.sh [OPTIONS] [-- OPTIONS OF EVERY SWEEP]
$purpose

  --hosts LIST            Hosts, like cn[001-064],gpu1 (default: the Slurm allocation)
  --hostfile FILE         The same from a file, with a host or a list at the start of each line
  --out FOLDER            For the results; an unfinished run there is resumed (default: fabscope-$job-ID)
  --management INTERFACE  The network for MPI (default: the one that leads to the other hosts)
  --launcher srun|mpirun  (default: $launcher)
  --launcher-flags FLAGS  More flags for the launcher, as one word
  --ssh COMMAND           How to reach a host outside Slurm (default: ssh)
  --host-timeout SECONDS  How long a host may take to answer the screen (default: 60)
${job_options:+$job_options$newline}  --spec, --topology, --routes, --node-name-map, --cabling, --waivers FILE, --encoding NAME
                          As for fabscope analyze

Exit status: 0 passed, 1 failed, 2 bad usage or nothing to measure with, 3 incomplete.
USAGE
}

set_option() {
  given[$1]=$2
  case $1 in
    --hosts) host_query=(hostlist -- "$2") ;;
    --hostfile) host_query=(hostfile -- "$2") ;;
    --out) out=$2 ;;
    --management) management=$2 ;;
    --launcher) launcher=$2 ;;
    --launcher-flags) read -ra launcher_flags <<<"$2" ;;
    --ssh) ssh_command=$2 ;;
    --host-timeout) host_timeout=$2 ;;
    --spec | --topology | --routes | --node-name-map | --cabling)
      [[ -r $2 ]] || die "$1: cannot read $2"
      analysis_options+=("$1" "$2")
      [[ $1 == --node-name-map ]] && node_name_map=$2
      ;;
    --encoding) encoding_options+=("$1" "$2") ;;
    --waivers)
      [[ -r $2 ]] || die "$1: cannot read $2"
      waivers=$2
      ;;
    *) set_job_option "$@" ;;
  esac
}

# The options that only some jobs list. A mistake in one must not come to light an hour into the job.
set_job_option() {
  [[ ${job_options:-} == *"  $1 "* ]] || die "there is no option $1; options of the sweep go after --"
  case $1 in
    --load)
      [[ $2 =~ ^[0-9]+(\.[0-9]+)?(ms|s|m|h)$ && $2 =~ [1-9] ]] || die "--load takes a time such as 30s, 15m or 2h"
      load=$2
      ;;
    --cross)
      [[ $2 =~ ^(auto|yes|no)$ ]] || die "--cross is auto, yes or no"
      cross=$2
      ;;
    --after | --baseline)
      [[ -f $2/verdict.json && -f $2/all-pairs.h5 ]] || die "$1: $2 is not the folder of a finished acceptance"
      earlier=$2
      ;;
    --nodes) returning=$2 ;;
    --gpu)
      [[ $2 =~ ^(auto|yes|no)$ ]] || die "--gpu is auto, yes or no"
      gpu=$2
      ;;
    --gpu-map) gpu_options=(--gpu-map "$2") ;;
    --survey)
      [[ $2 == auto || $2 == no || -r $2 ]] || die "--survey is auto, no or a survey's file, and $2 cannot be read"
      survey=$2
      ;;
    --m-keys)
      [[ -r $2 ]] || die "--m-keys: cannot read $2"
      survey_options=(--m-keys "$2")
      ;;
  esac
}

# The choices that a later job must share, one word on each line.
save_options() {
  local option
  for option in --load --cross --gpu --gpu-map; do
    [[ ${given[$option]:-} ]] && printf '%s\n' "$option=${given[$option]}"
  done >"$out/job-options.txt"
  for option in "${sweep_options[@]}"; do printf '%s\n' "$option"; done >"$out/sweep-options.txt"
}

# What is not given anew is as in the earlier job.
take_earlier_options() {
  local option
  if [[ -f $earlier/job-options.txt ]]; then
    while IFS= read -r option; do
      [[ ${given[${option%%=*}]:-} || $job_options != *"  ${option%%=*} "* ]] || set_option "${option%%=*}" "${option#*=}"
    done <"$earlier/job-options.txt"
  fi
  ((${#sweep_options[@]} == 0)) && [[ -f $earlier/sweep-options.txt ]] && mapfile -t sweep_options <"$earlier/sweep-options.txt"
  [[ -z $waivers && -f $earlier/waivers.txt ]] && waivers=$earlier/waivers.txt
  ((${#host_query[@]})) || [[ $job != acceptance ]] || host_query=(hostfile -- "$earlier/hosts.txt")
}

read_options() {
  host_query=(${SLURM_JOB_NODELIST:+hostlist -- "$SLURM_JOB_NODELIST"})
  out=fabscope-$job-${SLURM_JOB_ID:-$(date +%Y%m%d-%H%M%S)}
  management='' ssh_command=ssh host_timeout=60
  : "${launcher:=$([[ ${SLURM_JOB_ID:-} ]] && echo srun || echo mpirun)}"
  launcher_flags=() analysis_options=() encoding_options=() sweep_options=()
  earlier='' waivers='' node_name_map=''
  declare -gA given=()
  while (($#)); do
    case $1 in
      -h | --help) usage && exit 0 ;;
      --) sweep_options=("${@:2}") && break ;;
      --*=*) set_option "${1%%=*}" "${1#*=}" ;;
      *)
        (($# >= 2)) || die "$1 is not an option with its value; see --help"
        set_option "$1" "$2"
        shift
        ;;
    esac
    shift
  done
  [[ $earlier ]] && take_earlier_options
  analysis_options+=("${encoding_options[@]}")

  [[ $launcher == mpirun || ($launcher == srun && ${SLURM_JOB_ID:-}) ]] ||
    die "--launcher is mpirun or, inside a Slurm job, srun"
  command -v "$launcher" >/dev/null || die "$launcher is not on the PATH; load the MPI module first"
  [[ $host_timeout =~ ^[1-9][0-9]*$ ]] || die "--host-timeout takes whole seconds"
  ((${#host_query[@]})) || die "name the hosts with --hosts or --hostfile, or submit this script with sbatch"
  fabscope=$(find_program) || exit
  local listed
  listed=$("$fabscope" query "${encoding_options[@]}" "${host_query[@]}") || exit 2
  mapfile -t all_hosts <<<"$listed"
}

# Sets `doctor_options` to those of the sweep's options that choose ports and addresses.
choose_doctor_options() {
  local word wanted=0 short='-[RdxSm]'
  local long='--(transport|rdma-cm|device|rail-map|rank-timeout|gid-index|vlan|subnet|pkey|sl|tclass|mtu)'
  doctor_options=()
  for word in "${sweep_options[@]}"; do
    if [[ $word =~ ^($short|$long(=|$)) ]]; then wanted=1; elif [[ $word == -* ]]; then wanted=0; fi
    ((wanted)) && doctor_options+=("$word")
  done
}

is_sweep_option() { [[ " ${sweep_options[*]/=/ } " == *" $1 "* ]]; }
