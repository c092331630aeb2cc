#!/bin/bash
job=mpirun
stages=(sweep)
purpose='One sweep under mpirun: all pairs, unless the options after -- say otherwise.'
launcher=mpirun
# shellcheck source=jobs/lib/job.sh
source "$(dirname "$(realpath "${BASH_SOURCE[0]}")")/lib/job.sh" || exit 2

begin "$@"
measure sweep
finish
