# Three caches that keep apart, and six web pods that sit beside them, even over the zones. Try:
#   kubectl get pods -o wide
#   kubectl scale deployment cache --replicas 4     # on three nodes, the fourth stays Pending
#   skiff explain-placement pod/NAME
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  replicas: 3
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
      containers:
        - {name: cache, image: "redis:8"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: front
spec:
  replicas: 6
  selector:
    matchLabels: {app: front}
  template:
    metadata:
      labels: {app: front}
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: cache}}}
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: front}}
          matchLabelKeys: [pod-template-hash]
      containers:
        - {name: web, image: "nginx:1.27"}
