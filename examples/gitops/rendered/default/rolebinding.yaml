# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible
  namespace: crucible
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crucible
subjects:
- kind: ServiceAccount
  name: crucible
  namespace: crucible
