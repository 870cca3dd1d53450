# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible
  namespace: crucible
rules:
- apiGroups:
  - batch
  resources:
  - jobs
  verbs:
  - create
  - delete
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - list
- apiGroups:
  - ""
  resourceNames:
  - crucible
  resources:
  - services
  verbs:
  - get
