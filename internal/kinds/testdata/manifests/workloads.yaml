---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreate}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {type: Recreate}
  replicas: 0
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: surge}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {rollingUpdate: {maxSurge: 200%}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1", resources: {limits: {cpu: 1}}}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: by-expression}
spec:
  selector: {matchExpressions: [{key: app, operator: In, values: [a, b]}]}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scaled}
spec:
  selector: {matchLabels: {app: a}}
  replicas: 0
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
then: {spec: {minReadySeconds: 5}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: no-selector}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: empty-selector}
spec:
  selector: {}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: other-selector}
spec:
  selector: {matchLabels: {app: b}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: selector-operator}
spec:
  selector: {matchExpressions: [{key: app, operator: Is}]}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: negative}
spec:
  selector: {matchLabels: {app: a}}
  replicas: -1
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: never}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: deadline}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], activeDeadlineSeconds: 5}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: strategy-typo}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {type: Rolling}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreate-rolling}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {type: Recreate, rollingUpdate: {maxSurge: 1}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cannot-move}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 0%}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: quoted-surge}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {rollingUpdate: {maxSurge: "1"}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: over-all}
spec:
  selector: {matchLabels: {app: a}}
  strategy: {rollingUpdate: {maxUnavailable: 150%}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: slow-ready}
spec:
  selector: {matchLabels: {app: a}}
  minReadySeconds: 700
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: template-port}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1", ports: [{containerPort: 0}]}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: change-selector}
spec:
  selector: {matchLabels: {app: a}}
  replicas: 0
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
then: {spec: {selector: {matchLabels: {b: c}}, template: {metadata: {labels: {b: c}}}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: to-recreate}
spec:
  selector: {matchLabels: {app: a}}
  replicas: 0
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
then: {spec: {strategy: {type: Recreate}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: other-selector}
spec:
  selector: {matchLabels: {app: b}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: negative}
spec:
  selector: {matchLabels: {app: a}}
  replicas: -1
  minReadySeconds: -1
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: claims}
spec:
  selector: {matchLabels: {app: a}}
  serviceName: db
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1", volumeMounts: [{name: data, mountPath: /d}]}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: on-delete}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {type: OnDelete}
  podManagementPolicy: Parallel
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: rolling}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {type: RollingUpdate}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: scaled}
spec:
  selector: {matchLabels: {app: a}}
  replicas: 0
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
then: {spec: {minReadySeconds: 3}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a.b}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: policy-typo}
spec:
  selector: {matchLabels: {app: a}}
  podManagementPolicy: Ordered
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: negative-partition}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {rollingUpdate: {partition: -1}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: claim-without-size}
spec:
  selector: {matchLabels: {app: a}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}]
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: retention-typo}
spec:
  selector: {matchLabels: {app: a}}
  persistentVolumeClaimRetentionPolicy: {whenScaled: Keep}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: mount-unknown}
spec:
  selector: {matchLabels: {app: a}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1", volumeMounts: [{name: date, mountPath: /d}]}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: grow-claim}
spec:
  selector: {matchLabels: {app: a}}
  replicas: 0
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
then: {spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: change-service}
spec:
  selector: {matchLabels: {app: a}}
  replicas: 0
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
then: {spec: {serviceName: b}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], nodeSelector: {a: b}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: surge}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: surge-and-unavailable}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {rollingUpdate: {maxSurge: 1}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cannot-move}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {rollingUpdate: {maxUnavailable: 0}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: recreate}
spec:
  selector: {matchLabels: {app: a}}
  updateStrategy: {type: Recreate}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: no-selector}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: plain}
spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: no-template}
spec: {selector: {app: a}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: other-selector}
spec: {selector: {app: b}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: plain}
template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: plain}
revision: 1
data: {a: b}
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: {name: no-data}
revision: -1
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: plain}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: behavior}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: metrics}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3, metrics: [{type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}, {type: External, external: {metric: {name: q}, target: {type: Value, value: 5}}}, {type: Pods, pods: {metric: {name: r}, target: {type: AverageValue, averageValue: 1}}}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-max}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, minReplicas: 1}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: max-below-min}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, minReplicas: 3, maxReplicas: 2}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: zero-min}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, minReplicas: 0, maxReplicas: 2}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-target}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment}, maxReplicas: 1}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-group}
spec: {scaleTargetRef: {kind: Deployment, name: a}, maxReplicas: 1}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-source}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 1, metrics: [{type: Resource}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: no-value}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 1, metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization}}}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: zero-period}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 1, behavior: {scaleUp: {policies: [{type: Pods, value: 1}]}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: plain}
spec: {minAvailable: 50%, selector: {matchLabels: {app: a}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: both}
spec: {minAvailable: 1, maxUnavailable: 1}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: over-all}
spec: {maxUnavailable: 101%}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: words}
spec: {minAvailable: half}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: numeric-label}
spec:
  selector: {matchLabels: {app: "-a"}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: template-annotation}
spec:
  selector: {matchLabels: {app: a}}
  replicas: 0
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
then: {spec: {template: {metadata: {annotations: {"a b": c}}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: dotted-service}
spec:
  selector: {matchLabels: {app: a}}
  serviceName: a.b
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: numbered}
spec:
  selector: {matchLabels: {app: a}}
  ordinals: {start: 5}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: never}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
