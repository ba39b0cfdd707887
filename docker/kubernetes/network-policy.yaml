# Narrow both rules for port 7100 to your peers' and clients' addresses in an overlay.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: tercet
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: tercet
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: 7100
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
      ports:
        - port: 9100
  egress:
    - ports:
        - port: 7100
    - to:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: kube-system
      ports:
        - port: 53
          protocol: UDP
        - port: 53
          protocol: TCP
