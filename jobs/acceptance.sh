#!/bin/bash
#SBATCH --job-name=fabscope-acceptance --time=1:30:00 --output=fabscope-acceptance-%j.log --open-mode=append
#SBATCH --exclusive --ntasks-per-node=1 --propagate=NONE
#SBATCH --no-kill --requeue --signal=B:USR1@300
job=acceptance
stages=(all-pairs payloads bisection load)
purpose='The full acceptance: doctor, all pairs, payloads, GPU memory, cross-rail pairs, bisection and load, with one verdict and a report.'
job_options='  --after FOLDER          After repairs: build on that acceptance, with its spec and options, and say what was fixed
  --load TIME             How long to keep every port loaded (default: 15m)
  --cross auto|yes|no     Whether rails connect to each other (default: auto, which tries)
  --gpu auto|yes|no       Whether to measure from GPU memory too (default: auto, if two hosts have GPUs)
  --gpu-map LIST          As for fabscope sweep
  --survey auto|no|FILE   Survey the switches before and after, or take a survey made before (default: auto, where allowed)
  --m-keys FILE           As for fabscope survey'
load=15m cross=auto gpu=auto gpu_options=() survey=auto

# sbatch runs a copy of this script, and Slurm knows where the original is.
script=${BASH_SOURCE[0]}
[[ $script == */slurm_script ]] && script=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\.sh\)\b.*/\1/p')
# shellcheck source=jobs/lib/job.sh
source "$(dirname "$(realpath "$script")")/lib/job.sh" || exit 2

begin "$@"
[[ $earlier ]] && follow_earlier_job
doctor
open_survey
retest=${earlier:+$out/before/all-pairs.h5} measure all-pairs
check_payloads
check_gpu_paths
if [[ $cross == yes ]] || { [[ $cross == auto ]] && rails_connect; }; then
  measure cross-rail --pattern sample --rails cross
fi
measure bisection --pattern bisection --bidirectional
keep_loaded load "$load"
close_survey
finish
