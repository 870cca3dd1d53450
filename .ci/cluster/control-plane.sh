# Sourced by box.sh: etcd, the API server with RBAC, the controller manager and the scheduler.
openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=cluster \
  -addext "subjectAltName=IP:127.0.0.1,IP:$node_ip,IP:${service_net%.*}.1" -keyout tls.key -out tls.crt 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
cat >kubeconfig <<EOF
apiVersion: v1
kind: Config
clusters: [{name: box, cluster: {server: "https://127.0.0.1:6443", certificate-authority: "$work/tls.crt"}}]
users: [{name: admin, user: {token: "$token"}}]
contexts: [{name: box, context: {cluster: box, user: admin}}]
current-context: box
EOF

start etcd etcd --data-dir etcd --unsafe-no-fsync --listen-peer-urls http://127.0.0.1:2380 \
  --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
await curl -sf http://127.0.0.1:2379/health

start api kube-apiserver --etcd-servers=http://127.0.0.1:2379 --authorization-mode=RBAC --token-auth-file=tokens.csv \
  --tls-cert-file=tls.crt --tls-private-key-file=tls.key --advertise-address=$node_ip \
  --service-cluster-ip-range=$service_net --service-account-issuer=https://kubernetes.default.svc \
  --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key \
  --kubelet-preferred-address-types=InternalIP
await curl -sf --cacert tls.crt https://127.0.0.1:6443/readyz

start controllers kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 \
  --service-account-private-key-file=accounts.key --root-ca-file=tls.crt --flex-volume-plugin-dir="$work/flex"
start scheduler kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
