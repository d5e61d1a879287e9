# One pod on every node. Try:
#   kubectl get pods -o wide --watch
#   kubectl set image daemonset/agent agent=nginx:1.28
#   kubectl rollout undo daemonset/agent
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      containers:
        - {name: agent, image: "nginx:1.27"}
