# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible
  namespace: crucible
