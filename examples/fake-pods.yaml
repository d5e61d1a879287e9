# Pods that follow a script on fake nodes. docs/fake-pods.md lists the annotations.
apiVersion: v1
kind: Pod
metadata:
  name: flaky # crashes three times, then recovers
  annotations:
    skiff.dev/crashes: "3"
spec:
  containers:
    - {name: main, image: example.test/app:1}
---
apiVersion: v1
kind: Pod
metadata:
  name: slow # at every stage
  annotations:
    migrate.skiff.dev/run-time: 1s
    skiff.dev/start-time: 1s
    skiff.dev/ready-after: 1s
    skiff.dev/stop-time: 2s
spec:
  initContainers:
    - {name: migrate, image: example.test/migrate:1}
  containers:
    - {name: main, image: example.test/app:1}
---
apiVersion: v1
kind: Pod
metadata:
  name: busy # wants more CPU than its limit allows
  annotations:
    skiff.dev/cpu: 800m
    skiff.dev/memory: 64Mi
spec:
  containers:
    - name: main
      image: example.test/app:1
      resources:
        limits: {cpu: 500m, memory: 128Mi}
