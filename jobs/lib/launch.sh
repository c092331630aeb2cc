# shellcheck shell=bash disable=SC2154  # options.sh and job.sh set the variables
# Starting fabscope on many hosts, and passing signals on to it.

find_program() {
  local candidate
  for candidate in "${FABSCOPE:-}" "$jobs/../build/fabscope" "$jobs/../../../bin/fabscope" "$(command -v fabscope)"; do
    [[ -f $candidate && -x $candidate ]] && realpath "$candidate" && return
    [[ -z ${FABSCOPE:-} ]] || die "\$FABSCOPE names $FABSCOPE, which is not a program"
  done
  die "cannot find fabscope: build it, put it on the PATH, or name it in \$FABSCOPE"
}

# An interface of an RDMA adapter counts as a rail unless the doctor says that its port is on none.
is_rail() {
  local folder=/sys/class/net/$1 infiniband=32 device port
  [[ $(cat "$folder/type" 2>/dev/null) == "$infiniband" || -d $folder/device/infiniband ]] || return 1
  device=$(basename "$folder"/device/infiniband/*)
  port=$(($(cat "$folder/dev_port" 2>/dev/null) + 1))
  ! grep -qxF -e "$device:$port" -e "$1:1" <<<"$(timeout -k 2 "$host_timeout" "$fabscope" doctor --format spare-ports "${doctor_options[@]}")"
}

# The interface that leads to the other hosts or, if that is on the fabric, the default route's.
find_management_interface() {
  local host address interface candidates=() PATH=$PATH:/usr/sbin:/sbin
  for host in "${all_hosts[@]:0:2}"; do
    address=$(getent ahostsv4 "$host" | awk '{print $1; exit}')
    [[ $address ]] && candidates+=("$(ip route get "$address" 2>/dev/null | grep -oP ' dev \K\S+')")
  done
  candidates+=("$(ip route show default 2>/dev/null | grep -m1 -oP ' dev \K\S+')")
  for interface in "${candidates[@]}"; do
    [[ $interface && $interface != lo ]] && ! is_rail "$interface" && echo "$interface" && return
  done
  die "cannot tell which network is not under test; name its interface with --management"
}

# MPI would otherwise ride the fabric under test, and hang with it.
keep_mpi_on_management_network() {
  unset OMPI_MCA_{btl,oob}_tcp_if_exclude
  export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader,tcp OMPI_MCA_coll=^hcoll,ucc OMPI_MCA_osc=^ucx
  export OMPI_MCA_btl_tcp_if_include=$management OMPI_MCA_oob_tcp_if_include=$management
  export PRTE_MCA_prte_if_include=$management SLURM_PMIX_DIRECT_CONN_UCX=false
  export UCX_TLS=tcp,self,sm UCX_NET_DEVICES=$management
  export FI_PROVIDER=tcp FI_TCP_IFACE=$management I_MPI_OFI_PROVIDER=tcp
}

# Compute nodes keep slurmd's limit on locked memory, where the submitting shell's may be small.
srun_on() {
  local IFS=,
  command=(srun --nodes=$# --ntasks=$# --ntasks-per-node=1 --nodelist="$*" --whole --cpu-bind=none --propagate=NONE)
}

# Sets `command` to start one unbound rank on each host given: fabscope puts a thread next to each adapter itself.
launcher_on() {
  local names
  names=$(IFS=, && echo "$*")
  if [[ $launcher == srun ]]; then
    srun_on "$@"
    # shellcheck disable=SC2016  # expands on the node, so that results use Slurm's name for it
    command+=(--kill-on-bad-exit=0 --wait=0 --mpi="${SLURM_MPI_TYPE:-pmix}" "${launcher_flags[@]}"
      bash -c 'FABSCOPE_HOST=$SLURMD_NODENAME exec "$@"' rank)
  elif [[ $(mpirun --version 2>&1) =~ Open\ ?(MPI|RTE) ]]; then
    command=(mpirun -n $# --host "$names" --map-by node --bind-to none --allow-run-as-root
      -x PATH ${LD_LIBRARY_PATH:+-x LD_LIBRARY_PATH} "${launcher_flags[@]}")
    export OMPI_MCA_orte_execute_quiet=1
    [[ ${SLURM_JOB_ID:-} ]] || export OMPI_MCA_plm_rsh_agent=$ssh_command PRTE_MCA_plm_ssh_agent=$ssh_command
  else
    command=(mpirun -n $# -hosts "$names" -ppn 1 -bind-to none -iface "$management" "${launcher_flags[@]}")
  fi
}

# Both launchers pass SIGUSR1 on, and a sweep then closes its file in good order.
on_signal() {
  signal=${signal:-$1}
  [[ -z ${launcher_pid:-} ]] || kill -USR1 "$launcher_pid" 2>/dev/null
}

# launch ARGUMENTS...: runs fabscope on `hosts`. In the background, because bash runs no trap during a command.
launch() {
  local command status
  launcher_on "${hosts[@]}"
  [[ -z $signal ]] || return 3
  "${command[@]}" "$fabscope" "$@" </dev/null &
  launcher_pid=$!
  until wait "$launcher_pid"; status=$?; ! kill -0 "$launcher_pid" 2>/dev/null; do :; done
  launcher_pid=''
  # mpirun can crash when a host has lost power.
  if ((status > 128)); then
    [[ $signal ]] || say "$launcher ended with status $status"
    return 3
  fi
  return "$status"
}
