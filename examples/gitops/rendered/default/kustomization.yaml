# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- deployment.yaml
- namespace.yaml
- networkpolicy-controller.yaml
- networkpolicy-setup.yaml
- networkpolicy-turns.yaml
- persistentvolumeclaim.yaml
- role.yaml
- rolebinding.yaml
- service.yaml
- serviceaccount.yaml
