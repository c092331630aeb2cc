#!/bin/bash
#SBATCH --job-name=fabscope-node-check --time=15 --output=fabscope-node-check-%j.log --open-mode=append
#SBATCH --exclusive --ntasks-per-node=1 --propagate=NONE --no-kill
job=node-check
stages=(all-pairs)
purpose='Tests returning nodes against the accepted baseline. The other hosts of the job are their partners, and are not judged.'
job_options='  --nodes LIST            The returning nodes
  --baseline FOLDER       The acceptance that passed; it gives the spec, the options and the good hosts
  --gpu auto|yes|no       Whether to measure from GPU memory too (default: auto, if two hosts have GPUs)
  --gpu-map LIST          As for fabscope sweep'
returning='' gpu=auto gpu_options=()

# sbatch runs a copy of this script, and Slurm knows where the original is.
script=${BASH_SOURCE[0]}
[[ $script == */slurm_script ]] && script=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\.sh\)\b.*/\1/p')
# shellcheck source=jobs/lib/job.sh
source "$(dirname "$(realpath "$script")")/lib/job.sh" || exit 2

# With one partner, a fault could be either end's.
choose_partners() {
  local nodes good partners
  [[ $returning && $earlier ]] || die "name the returning nodes with --nodes, and the accepted folder with --baseline"
  nodes=$("$fabscope" query hostlist -- "$returning") || exit 2
  good=$("$fabscope" query hostfile "$earlier/good-hosts.txt") || exit 2
  mapfile -t partners < <(printf '%s\n' "${all_hosts[@]}" | grep -xF "$good" | grep -vxF "$nodes")
  ((${#partners[@]} >= 2)) || die "the job needs two partners or more that are in $earlier/good-hosts.txt, beside the returning nodes"
  if [[ ${SLURM_JOB_ID:-} ]] && grep -qvxFf <(printf '%s\n' "${all_hosts[@]}") <<<"$nodes"; then
    die "the allocation lacks some of $returning; give sbatch --nodelist"
  fi
  mapfile -t all_hosts <<<"$nodes"
  all_hosts+=("${partners[@]}")
}

read_options "$@"
choose_partners
begin "$@"
verify=(--verify)
is_sweep_option --verify && verify=()
measure all-pairs "${verify[@]}"
check_gpu_paths
verdict_options=(--hosts "$returning" --baseline "$earlier")
finish
