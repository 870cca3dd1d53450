# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: loops
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team
  namespace: loops
spec:
  replicas: 1
  selector:
    matchLabels:
      crucible/controller: crucible-team
      crucible/role: controller
  strategy:
    type: Recreate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: crucible
        crucible/controller: crucible-team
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
          value: https://git.example/config.git
        - name: CRUCIBLE_PROFILE
          value: team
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
            name: keys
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
            memory: 1Gi
          requests:
            cpu: 500m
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
      imagePullSecrets:
      - name: registry
      nodeSelector:
        arm: "no"
        pool: steady
      securityContext:
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: crucible-team
      terminationGracePeriodSeconds: 60
      tolerations:
      - key: steady
        operator: Exists
      volumes:
      - name: state
        persistentVolumeClaim:
          claimName: crucible-team-state
      - emptyDir: {}
        name: home
      - emptyDir: {}
        name: tmp
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team-controller
  namespace: loops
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
          crucible/controller: crucible-team
    ports:
    - port: 8081
      protocol: TCP
  podSelector:
    matchLabels:
      crucible/controller: crucible-team
      crucible/role: controller
  policyTypes:
  - Ingress
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team-setup
  namespace: loops
spec:
  egress:
  - ports:
    - port: 53
      protocol: UDP
    - port: 53
      protocol: TCP
  - to:
    - namespaceSelector: {}
    - ipBlock:
        cidr: 0.0.0.0/0
        except:
        - 169.254.0.0/16
    - ipBlock:
        cidr: ::/0
        except:
        - fd00:ec2::/32
        - fd20:ce::/32
        - fe80::/10
  podSelector:
    matchLabels:
      crucible/controller: crucible-team
      crucible/role: setup
  policyTypes:
  - Egress
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team-turns
  namespace: loops
spec:
  egress:
  - ports:
    - port: 8081
      protocol: TCP
    to:
    - podSelector:
        matchLabels:
          crucible/controller: crucible-team
          crucible/role: controller
  podSelector:
    matchExpressions:
    - key: crucible/role
      operator: NotIn
      values:
      - controller
    matchLabels:
      crucible/controller: crucible-team
  policyTypes:
  - Ingress
  - Egress
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team-state
  namespace: loops
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: 20Gi
  storageClassName: ssd
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team
  namespace: loops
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
  - crucible-team
  resources:
  - services
  verbs:
  - get
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team
  namespace: loops
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: crucible-team
subjects:
- kind: ServiceAccount
  name: crucible-team
  namespace: loops
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team
  namespace: loops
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
    crucible/controller: crucible-team
    crucible/role: controller
---
# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: v1
kind: ServiceAccount
metadata:
  annotations:
    iam.gke.io/gcp-service-account: loop@example.com
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible-team
    crucible/role: controller
  name: crucible-team
  namespace: loops
