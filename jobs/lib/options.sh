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
${job_options:+$job_options$newline}  --spec, --topology, --routes, --node-name-map, --cabling FILE
                          As for fabscope analyze

Exit status: 0 passed, 1 failed, 2 bad usage or nothing to measure with, 3 incomplete.
USAGE
}

# Prints the hosts of a list such as cn[08-10,12],gpu1, one on each line.
expand_hosts() {
  local list=$1 item='^([^],[]|\[[^][]*\])+' name before range after number
  local -a ranges
  while [[ $list =~ $item ]]; do
    name=${BASH_REMATCH[0]} list=${list:${#BASH_REMATCH[0]}} list=${list#,}
    if [[ $name =~ ^([^[]*)\[([^]]*)\](.*)$ ]]; then
      before=${BASH_REMATCH[1]} after=${BASH_REMATCH[3]}
      IFS=, read -ra ranges <<<"${BASH_REMATCH[2]}"
      for range in "${ranges[@]:-}"; do
        local first=${range%-*} last=${range#*-} padded
        if [[ ! $range =~ ^[0-9]{1,9}(-[0-9]{1,9})?$ ]] || ((10#$first > 10#$last)); then
          die "'$range' in '$name' is not a number or a rising range"
        fi
        for ((number = 10#$first; number <= 10#$last; number++)); do
          printf -v padded '%0*d' "${#first}" "$number"
          expand_hosts "$before$padded$after"
        done
      done
    else
      [[ $name =~ ^[A-Za-z0-9][A-Za-z0-9._-]*$ ]] || die "$(printf %q "$name") is not a host name"
      echo "$name"
    fi
  done
  [[ -z $list ]] || die "cannot read the host list from $(printf %q "$list") on"
}

read_hostfile() {
  [[ -r $1 && ! -d $1 ]] || die "cannot read the host file $1"
  sed -e $'1s/^\xef\xbb\xbf//' -e 's/#.*//' -- "$1" | tr '\r' '\n' | awk 'NF {print $1}' | paste -sd,
}

set_option() {
  case $1 in
    --hosts) host_list=$2 ;;
    --hostfile)
      host_list=$(read_hostfile "$2") || exit
      [[ $host_list ]] || die "there are no hosts in $2"
      ;;
    --out) out=$2 ;;
    --management) management=$2 ;;
    --launcher) launcher=$2 ;;
    --launcher-flags) read -ra launcher_flags <<<"$2" ;;
    --ssh) ssh_command=$2 ;;
    --host-timeout) host_timeout=$2 ;;
    --spec | --topology | --routes | --node-name-map | --cabling)
      [[ -r $2 ]] || die "$1: cannot read $2"
      analysis_options+=("$1" "$2")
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

read_options() {
  host_list=${SLURM_JOB_NODELIST:-}
  out=fabscope-$job-${SLURM_JOB_ID:-$(date +%Y%m%d-%H%M%S)}
  management='' ssh_command=ssh host_timeout=60
  : "${launcher:=$([[ ${SLURM_JOB_ID:-} ]] && echo srun || echo mpirun)}"
  launcher_flags=() analysis_options=() sweep_options=()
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

  [[ $launcher == mpirun || ($launcher == srun && ${SLURM_JOB_ID:-}) ]] ||
    die "--launcher is mpirun or, inside a Slurm job, srun"
  command -v "$launcher" >/dev/null || die "$launcher is not on the PATH; load the MPI module first"
  [[ $host_timeout =~ ^[1-9][0-9]*$ ]] || die "--host-timeout takes whole seconds"
  [[ $host_list ]] || die "name the hosts with --hosts or --hostfile, or submit this script with sbatch"
  local expanded
  expanded=$(expand_hosts "$host_list") || exit
  mapfile -t all_hosts < <(awk '!seen[$0]++' <<<"$expanded")
  ((${#all_hosts[@]} >= 2)) || die "measuring needs two hosts or more"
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
