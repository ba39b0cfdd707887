# One organisation's parties; see docs/scaling.md. An overlay adds the Secret `tercet-keys` and the
# ConfigMap `tercet-config`, and names the image.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
labels:
  - pairs:
      app.kubernetes.io/name: tercet
    includeSelectors: true
resources:
  - statefulset.yaml
  - services.yaml
  - network-policy.yaml
