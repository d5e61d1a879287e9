---
apiVersion: batch/v1
kind: Job
metadata: {name: plain}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: queue}
spec:
  parallelism: 3
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: counted, labels: {own: label}}
spec:
  completions: 4
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed}
spec:
  completionMode: Indexed
  completions: 3
  backoffLimitPerIndex: 1
  successPolicy: {rules: [{succeededIndexes: "0,2"}]}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: failure-policy}
spec:
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}, {action: FailJob, onExitCodes: {operator: In, values: [2]}}]}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: manual}
spec:
  manualSelector: true
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: wider}
spec:
  suspend: true
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
then: {spec: {parallelism: 2, template: {spec: {nodeSelector: {a: b}}}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: no-restart-policy}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}]}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: own-selector}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: negative}
spec:
  backoffLimit: -1
  completions: -1
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: indexed-endless}
spec:
  completionMode: Indexed
  parallelism: 2
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: mode-typo}
spec:
  completionMode: indexed
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: per-index-unindexed}
spec:
  backoffLimitPerIndex: 1
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: policy-with-restarts}
spec:
  podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: In, values: [0]}}]}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx}
spec:
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: index-past-end}
spec:
  completionMode: Indexed
  completions: 3
  successPolicy: {rules: [{succeededIndexes: "1-3"}]}
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: change-image}
spec:
  suspend: true
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
then: {spec: {template: {spec: {containers: [{name: main, image: "app:2"}]}}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: change-completions}
spec:
  suspend: true
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
then: {spec: {completions: 2}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: plain}
spec:
  schedule: "*/5 * * * *"
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: zoned}
spec:
  schedule: "@daily"
  timeZone: Europe/Paris
  suspend: true
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: never-due}
spec:
  schedule: "0 0 30 2 *"
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: six-fields}
spec:
  schedule: "0 0 * * * *"
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: hour-25}
spec:
  schedule: "0 25 * * *"
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: inline-zone}
spec:
  schedule: "TZ=UTC 0 0 * * *"
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: unknown-zone}
spec:
  schedule: "@daily"
  timeZone: Mars/Base
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: no-schedule}
spec:
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: concurrency-typo}
spec:
  schedule: "@daily"
  concurrencyPolicy: Skip
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: always}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Always}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: own-selector}
spec:
  schedule: "@daily"
  jobTemplate: {spec: {selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: OnFailure}}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: elastic}
spec:
  suspend: true
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
then: {spec: {completions: 3, parallelism: 3}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: managed}
spec:
  managedBy: queue
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: replacement-typo}
spec:
  podReplacementPolicy: Always
  template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: "app:1"}], restartPolicy: Never}}
