#!/bin/bash
#SBATCH --job-name=fabscope-screen --time=15 --output=fabscope-screen-%j.log --open-mode=append
#SBATCH --exclusive --ntasks-per-node=1 --propagate=NONE
#SBATCH --no-kill --requeue --signal=B:USR1@120
job=screen
stages=(sample)
purpose='A quick look: every port and, given static routes, every cable that they use.'

# sbatch runs a copy of this script, and Slurm knows where the original is.
script=${BASH_SOURCE[0]}
[[ $script == */slurm_script ]] && script=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\.sh\)\b.*/\1/p')
# shellcheck source=jobs/lib/job.sh
source "$(dirname "$(realpath "$script")")/lib/job.sh" || exit 2

begin "$@"
pattern=(--pattern auto)
if is_sweep_option --pattern || is_sweep_option --pairs; then pattern=(); fi
measure sample "${pattern[@]}"
finish
