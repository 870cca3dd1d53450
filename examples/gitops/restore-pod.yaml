# Holds the state volume while the controller is scaled to zero, for restoring a backup.
apiVersion: v1
kind: Pod
metadata:
  name: restore
  namespace: crucible
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: restore
      image: registry.example/crucible:1
      command: [sleep, "3600"]
      workingDir: /var/lib/crucible
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: state, mountPath: /var/lib/crucible}
  volumes:
    - name: state
      persistentVolumeClaim: {claimName: crucible-state}
