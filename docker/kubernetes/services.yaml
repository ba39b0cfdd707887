# For the StatefulSet, and for Prometheus to find the pods by.
apiVersion: v1
kind: Service
metadata:
  name: tercet
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  ports:
    - name: metrics
      port: 9100
---
# One address for each trio. It must lead to a party that is not ready, or its peers could never
# make it so.
apiVersion: v1
kind: Service
metadata:
  name: tercet-trio-0
spec:
  type: LoadBalancer
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: tercet-0
  ports:
    - name: grpc
      port: 7100
---
apiVersion: v1
kind: Service
metadata:
  name: tercet-trio-1
spec:
  type: LoadBalancer
  publishNotReadyAddresses: true
  selector:
    statefulset.kubernetes.io/pod-name: tercet-1
  ports:
    - name: grpc
      port: 7100
