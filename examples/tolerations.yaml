# Two Deployments that react differently when their node fails. Try:
#   kubectl get pods -o wide --watch
#   skiff kill nodelet-1
# "hasty" is replaced as soon as the node is found silent, and "patient" a minute later.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hasty
spec:
  replicas: 3
  selector:
    matchLabels: {app: hasty}
  template:
    metadata:
      labels: {app: hasty}
    spec:
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 0}
      containers:
        - {name: web, image: "nginx:1.27"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: patient
spec:
  replicas: 3
  selector:
    matchLabels: {app: patient}
  template:
    metadata:
      labels: {app: patient}
    spec:
      tolerations:
        - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 60}
      containers:
        - {name: web, image: "nginx:1.27"}
