# Each pod takes most of a node, so the four of them need one node more than the default three.
# "checkout" always runs: if its node is lost, it preempts one of "batch". Try:
#   kubectl get pods -o wide --watch
#   skiff kill NODE     # the one that checkout is on
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: important
value: 1000
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: batch
spec:
  replicas: 3
  selector:
    matchLabels: {app: batch}
  template:
    metadata:
      labels: {app: batch}
    spec:
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 20}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  selector:
    matchLabels: {app: checkout}
  template:
    metadata:
      labels: {app: checkout}
    spec:
      priorityClassName: important
      containers:
        - {name: main, image: "nginx:1.27", resources: {requests: {cpu: 20}}}
