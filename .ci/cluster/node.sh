# Sourced by box.sh: containerd, the kubelet and kube-proxy.

# The image that holds each pod's namespaces open.
mkdir -p pause/fs cni
cp "$root/bin/busybox" pause/fs/sleep
tar -C pause/fs -cf pause/layer.tar sleep
cat >pause/config.json <<EOF
{"architecture": "$(dpkg --print-architecture)", "os": "linux", "config": {"Cmd": ["/sleep", "2147483647"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum pause/layer.tar | cut -c1-64)"]}}
EOF
echo '[{"Config": "config.json", "RepoTags": ["localhost/pause:1"], "Layers": ["layer.tar"]}]' >pause/manifest.json
tar -C pause -cf pause.tar manifest.json config.json layer.tar

cat >cni/10.conflist <<EOF
{"cniVersion": "1.0.0", "name": "box", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "subnet": "$pod_net", "routes": [{"dst": "${node_ip%.*}.0/24"}, {"dst": "$service_net"}]}}]}
EOF

cat >containerd.toml <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "localhost/pause:1"
  restrict_oom_score_adj = true # lowering a score needs CAP_SYS_RESOURCE
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "$root/usr/lib/cni"
    conf_dir = "$work/cni"
EOF

# The kubelet's API is open, and can be reached from inside the box alone.
cat >kubelet.yaml <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: $node_ip
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: cgroupfs
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
resolvConf: ""
makeIPTablesUtilChains: false
volumePluginDir: $work/flex
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
EOF

start containerd containerd -c containerd.toml
await ctr version
ctr -n k8s.io images import pause.tar >/dev/null
start kubelet kubelet --config=kubelet.yaml --kubeconfig=kubeconfig --node-ip=$node_ip
# The zeros leave the machine-wide conntrack settings alone.
start proxy kube-proxy --kubeconfig=kubeconfig --proxy-mode=iptables --cluster-cidr=$pod_net --oom-score-adj=0 \
  --conntrack-max-per-core=0 --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0
await kubectl wait --for=condition=Ready node/node --timeout=1s
await kubectl get serviceaccount default
