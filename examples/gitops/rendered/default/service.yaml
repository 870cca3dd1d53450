# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible
  namespace: crucible
spec:
  ports:
  - name: status
    port: 8080
    targetPort: status
  - name: gateway
    port: 8081
    targetPort: gateway
  publishNotReadyAddresses: true
  selector:
    crucible/controller: crucible
    crucible/role: controller
