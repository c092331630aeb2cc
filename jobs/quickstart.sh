#!/bin/bash
# Installs what is missing, builds build/fabscope, sweeps this machine and writes a report.
# Any arguments go to `fabscope sweep`.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=jobs/packages.sh
source "$root/jobs/packages.sh"

ensure_packages build
echo "Building $root/build/fabscope; the first time takes a few minutes." >&2
(cd "$root" && cmake --preset release --log-level=WARNING >/dev/null && cmake --build build --target fabscope >&2)
fabscope=$root/build/fabscope

transport=()
if grep -qs ACTIVE /sys/class/infiniband/*/ports/*/state; then
  echo "Measuring over RDMA. Four ranks on this machine stand in for four hosts." >&2
else
  echo "This machine has no active RDMA port, so four ranks measure TCP over loopback instead." >&2
  transport=(--transport tcp)
fi

# Open MPI needs telling that root may run it, that ranks may share cores, and to leave the adapters alone.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_orte_execute_quiet=1
export OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader

name=$root/build/quickstart-$(date +%Y%m%d-%H%M%S)
status=0
mpirun -n 4 --bind-to none "$fabscope" sweep "${transport[@]}" -o "$name.h5" "$@" || status=$?
[[ -f $name.h5 ]] || exit "$status"
"$fabscope" report "$name.h5" -o "$name.html" >/dev/null || [[ -f $name.html ]]
printf '\nResults: %s\nOpen this report in a browser: %s\n' "$name.h5" "$name.html"
echo "To measure a cluster, see docs/acceptance.md."
exit "$status"
