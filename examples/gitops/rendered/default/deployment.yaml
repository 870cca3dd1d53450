# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible
  namespace: crucible
spec:
  replicas: 1
  selector:
    matchLabels:
      crucible/controller: crucible
      crucible/role: controller
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: crucible
        crucible/controller: crucible
        crucible/role: controller
    spec:
      automountServiceAccountToken: true
      containers:
      - args:
        - autopilot
        - --listen
        - 0.0.0.0:8080
        - --gateway-listen
        - :8081
        command:
        - crucible
        env:
        - name: CRUCIBLE_CONFIG
          value: https://github.com/acme/crucible-config.git
        - name: CRUCIBLE_PROFILE
          value: default
        - name: CRUCIBLE_STATE
          value: /var/lib/crucible/state
        - name: HOME
          value: /home/crucible
        - name: CRUCIBLE_POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: CRUCIBLE_POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        envFrom:
        - secretRef:
            name: crucible
        image: registry.example/crucible:1
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: status
          periodSeconds: 20
          timeoutSeconds: 5
        name: controller
        ports:
        - containerPort: 8080
          name: status
        - containerPort: 8081
          name: gateway
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: status
          periodSeconds: 5
          timeoutSeconds: 5
        resources:
          limits:
            memory: 2Gi
          requests:
            cpu: 100m
            memory: 256Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        startupProbe:
          failureThreshold: 150
          httpGet:
            path: /healthz
            port: status
          periodSeconds: 2
          timeoutSeconds: 5
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - mountPath: /var/lib/crucible
          name: state
        - mountPath: /home/crucible
          name: home
        - mountPath: /tmp
          name: tmp
      enableServiceLinks: false
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: crucible
      terminationGracePeriodSeconds: 60
      volumes:
      - name: state
        persistentVolumeClaim:
          claimName: crucible-state
      - emptyDir: {}
        name: home
      - emptyDir: {}
        name: tmp
