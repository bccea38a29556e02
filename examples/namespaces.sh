#!/bin/bash
# Runs a command under mpirun as if on several machines: each process has a network namespace, on one bridge.
# Afterwards it prints the bytes that each sent. It needs root, iproute2 and Open MPI, and leaves nothing behind.
#
#   [RATE=1gbit] namespaces.sh COUNT COMMAND...
set -euo pipefail

case ${1:-} in
--enter) # mpirun calls this in place of ssh.
    host=$2
    shift 2
    exec ip netns exec "$host" unshare --uts sh -c "hostname $host; $*"
    ;;
--within) shift ;;
[1-9] | [1-9][0-9]) exec unshare --net --mount "$0" --within "$@" ;;
*)
    echo "usage: [RATE=1gbit] $0 COUNT COMMAND..." >&2
    exit 2
    ;;
esac

count=$1 hosts=()
shift
mount -t tmpfs none /run
ip link add bridge type bridge
ip link set bridge up
for ((i = 1; i <= count; i++)); do
    host=10.77.0.$i hosts+=("$host")
    ip netns add "$host"
    ip link add "port$i" type veth peer name wire netns "$host"
    ip link set "port$i" master bridge up
    ip -n "$host" address add "$host/24" dev wire
    ip -n "$host" link set wire up
    ip -n "$host" link set lo up
    if [ -n "${RATE:-}" ]; then tc -n "$host" qdisc add dev wire root tbf rate "$RATE" burst 128kb latency 100ms; fi
done

ip netns exec "${hosts[0]}" mpirun --allow-run-as-root --bind-to none --host "$(IFS=,; echo "${hosts[*]}")" \
    --mca plm_rsh_agent "$(realpath "$0") --enter" --mca plm_rsh_no_tree_spawn 1 \
    --mca pml ob1 --mca btl self,tcp --mca btl_tcp_if_include wire -x JAX_PLATFORMS=frit "$@"
for host in "${hosts[@]}"; do
    echo "$host sent $(ip netns exec "$host" cat /sys/class/net/wire/statistics/tx_bytes) bytes"
done
