# The built-in workload. workload.go keeps it moving, and fills in the sizes that depend on the cluster.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 6
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: "web:0"}]}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
# Its pods are slow to stop, which gives a successor time to start too soon.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 3
  serviceName: db
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}, annotations: {skiff.dev/stop-time: 200ms}}
    spec:
      containers: [{name: main, image: db}]
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: db}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: agent}]}
---
# It has more pods than fit, so some always wait for room.
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: big}
spec:
  replicas: $BIG_PODS
  selector: {matchLabels: {app: big}}
  template:
    metadata: {labels: {app: big}}
    spec:
      containers: [{name: main, image: big, resources: {requests: {cpu: $BIG_CPU}}}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [$NODES]}]}]
---
# On a small cluster, so has this one.
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: apart}
spec:
  replicas: 4
  selector: {matchLabels: {app: apart}}
  template:
    metadata: {labels: {app: apart}}
    spec:
      containers: [{name: main, image: apart}]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: apart}}}]
---
# Its pods must be with db-0, though the scheduler would rather spread them.
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: near}
spec:
  replicas: 3
  selector: {matchLabels: {app: near}}
  template:
    metadata: {labels: {app: near}}
    spec:
      containers: [{name: main, image: near}]
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {statefulset.kubernetes.io/pod-name: db-0}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: tick}
spec:
  schedule: "@every 2s"
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      completions: 3
      parallelism: 2
      template:
        metadata: {annotations: {skiff.dev/run-time: 200ms}}
        spec: {restartPolicy: Never, containers: [{name: main, image: task}]}
