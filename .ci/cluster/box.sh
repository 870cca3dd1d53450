# The box's first process: furnishes the namespaces, starts the cluster and runs the command.
set -euo pipefail
here=$(dirname "$0")
work=$CRUCIBLE_CLUSTER
kube=$CRUCIBLE_TOOLS/cluster/kube
root=$CRUCIBLE_TOOLS/cluster/root
node_ip=10.200.0.1 pod_net=10.244.0.0/24 service_net=10.96.0.0/24

# start NAME CMD...: runs a part of the cluster in the background.
start() { setsid "${@:2}" </dev/null >"$work/log/$1.log" 2>&1 & }

# await CMD...: repeats a command until it succeeds, or shows the logs and gives up.
await() {
  local end=$((SECONDS + 180))
  until "$@" >/dev/null 2>&1; do
    if [ $SECONDS -ge $end ]; then
      tail -n 15 "$work"/log/*.log
      echo "the cluster did not start: gave up on $*"
      exit 1
    fi
    sleep 0.2
  done
}

furnish() {
  hostname node
  ip link set lo up
  ip link add box0 type bridge
  ip addr add $node_ip/24 dev box0
  ip link set box0 up
  ip route add $service_net dev box0

  umount -R /sys/fs/cgroup
  mount -t sysfs sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for controller in cpu cpuacct cpuset memory devices freezer blkio pids systemd; do
    mkdir /sys/fs/cgroup/$controller
    mount -t cgroup -o ${controller/systemd/none,name=systemd} cgroup /sys/fs/cgroup/$controller
  done
  mount -t tmpfs tmpfs /run
  for dir in lib log; do
    mkdir "var$dir"
    mount --bind "var$dir" /var/$dir
  done
  # The kubelet would set these for the whole machine: it gets private copies.
  for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
    echo "${setting#*=}" >"/run/${setting//[\/=]/_}"
    mount --bind "/run/${setting//[\/=]/_}" "/proc/sys/${setting%=*}"
  done
  # unshare made the mounts private, so they are now shared inside the box alone.
  mount --make-rshared /

  ln -s "$kube/bin/kubectl" "$root/usr/bin/ctr" "$root/bin/busybox" bin/
  for name in {iptables,ip6tables}{,-save,-restore}; do
    libs=$(echo "$root"/usr/lib/*-linux-gnu)
    printf '#!/bin/sh\nLD_LIBRARY_PATH=%s XTABLES_LIBDIR=%s/xtables exec %s %s "$@"\n' \
      "$libs" "$libs" "$root/usr/sbin/xtables-nft-multi" "$name" >"bin/$name"
    chmod +x "bin/$name"
  done
}

(
  cd "$work"
  export PATH=$work/bin:$root/usr/bin:$root/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin:$kube/bin KUBECONFIG=$work/kubeconfig
  furnish
  . "$here/control-plane.sh"
  . "$here/node.sh"
) >&2

# Not exec: this process must stay to reap the cluster's orphans.
"$@"
exit
