# Apply this or flux.yaml, not both.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: crucible
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://github.com/acme/crucible-config.git
    targetRevision: main # or the profile's deploy.branch
    path: rendered/default
  destination:
    server: https://kubernetes.default.svc
    namespace: crucible
  syncPolicy:
    automated:
      prune: true # the volume and the namespace opt out
      selfHeal: true
