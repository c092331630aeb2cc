#!/bin/bash
#SBATCH --job-name=fabscope-soak --time=3:00:00 --output=fabscope-soak-%j.log --open-mode=append
#SBATCH --exclusive --ntasks-per-node=1 --propagate=NONE
#SBATCH --no-kill --requeue --signal=B:USR1@300
job=soak
stages=(soak)
purpose='Keeps every port loaded, to bring out links that flap or count errors.'
job_options='  --load TIME             How long (default: 2h)'
load=2h

# sbatch runs a copy of this script, and Slurm knows where the original is.
script=${BASH_SOURCE[0]}
[[ $script == */slurm_script ]] && script=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\.sh\)\b.*/\1/p')
# shellcheck source=jobs/lib/job.sh
source "$(dirname "$(realpath "$script")")/lib/job.sh" || exit 2

begin "$@"
keep_loaded soak "$load"
finish
