# Apply this or argocd.yaml, not both.
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: crucible
  namespace: flux-system
spec:
  interval: 1m
  url: https://github.com/acme/crucible-config.git
  ref:
    branch: main # or the profile's deploy.branch
  secretRef:
    name: crucible-config # from `flux create secret git`; leave it out for a public repo
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: crucible
  namespace: flux-system
spec:
  interval: 10m
  sourceRef:
    kind: GitRepository
    name: crucible
  path: ./rendered/default
  prune: true # the volume and the namespace opt out
  wait: true
  timeout: 6m
