# At most one of these pods is evicted at a time, so `kubectl drain` waits for each replacement.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shop
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 6
  selector:
    matchLabels:
      app: shop
  template:
    metadata:
      labels:
        app: shop
      annotations:
        skiff.dev/ready-after: 1s
    spec:
      containers:
        - name: shop
          image: nginx:1.27-alpine
