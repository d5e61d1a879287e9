# On fake nodes each of these pods uses twice its target, so the autoscaler goes to its maximum.
# Take the load away, and it comes back down:
#
#   kubectl patch deployment busy -p '{"spec":{"template":{"metadata":{"annotations":{"skiff.dev/cpu":"5m"}}}}}'
apiVersion: apps/v1
kind: Deployment
metadata:
  name: busy
spec:
  selector:
    matchLabels:
      app: busy
  template:
    metadata:
      labels:
        app: busy
      annotations:
        skiff.dev/cpu: 100m
    spec:
      containers:
        - name: busy
          image: nginx:1.27-alpine
          resources:
            requests:
              cpu: 100m
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: busy
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: busy
  minReplicas: 1
  maxReplicas: 5
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 50
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 3
