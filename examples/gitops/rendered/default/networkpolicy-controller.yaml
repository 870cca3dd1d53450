# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible-controller
  namespace: crucible
spec:
  ingress:
  - ports:
    - port: 8080
      protocol: TCP
  - from:
    - podSelector:
        matchExpressions:
        - key: crucible/role
          operator: NotIn
          values:
          - controller
        matchLabels:
          crucible/controller: crucible
    ports:
    - port: 8081
      protocol: TCP
  podSelector:
    matchLabels:
      crucible/controller: crucible
      crucible/role: controller
  policyTypes:
  - Ingress
