# Rendered by Crucible from the profile's deploy section. Edit that, not this file.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  labels:
    app.kubernetes.io/name: crucible
    crucible/controller: crucible
    crucible/role: controller
  name: crucible-setup
  namespace: crucible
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
      crucible/controller: crucible
      crucible/role: setup
  policyTypes:
  - Egress
