# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible-turns
  namespace: crucible
spec:
  egress:
  - ports:
    - port: 8081
      protocol: TCP
    to:
    - podSelector:
        matchLabels:
          crucible/controller: crucible
          crucible/role: controller
  podSelector:
    matchExpressions:
    - key: crucible/role
      operator: NotIn
      values:
      - controller
    matchLabels:
      crucible/controller: crucible
  policyTypes:
  - Ingress
  - Egress
