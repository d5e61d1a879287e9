---
apiVersion: v1
kind: ConfigMap
metadata: {name: plain}
data: {a.conf: x, .hidden: z}
binaryData: {b: AA==}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: slash}
data: {a/b: x}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: twice}
data: {a: x}
binaryData: {a: AA==}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: frozen}
immutable: true
data: {a: x}
then: {data: {a: z}}
---
apiVersion: v1
kind: Secret
metadata: {name: plain}
stringData: {a: x}
---
apiVersion: v1
kind: Secret
metadata: {name: tls-without-key}
type: kubernetes.io/tls
stringData: {tls.crt: x}
---
apiVersion: v1
kind: Secret
metadata: {name: registry-not-json}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: x}
---
apiVersion: v1
kind: Secret
metadata: {name: token-of-nobody}
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Secret
metadata: {name: change-type}
then: {type: a.test/b}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: plain}
---
apiVersion: v1
kind: Namespace
metadata: {name: plain}
---
apiVersion: v1
kind: Namespace
metadata: {name: a.b}
---
apiVersion: v1
kind: Node
metadata: {name: plain, labels: {node-role.kubernetes.io/worker: ""}}
spec: {podCIDR: 10.1.0.0/24, unschedulable: true}
status: {capacity: {cpu: 4}}
---
apiVersion: v1
kind: Node
metadata: {name: taint-without-effect}
spec: {taints: [{key: a}]}
---
apiVersion: v1
kind: Node
metadata: {name: bad-range}
spec: {podCIDR: 10.1.0.0}
---
apiVersion: v1
kind: Event
metadata: {name: plain}
involvedObject: {kind: Pod, namespace: manifests, name: a}
reason: Pulled
message: done
type: Normal
source: {component: a, host: b}
---
apiVersion: v1
kind: Event
metadata: {name: elsewhere}
involvedObject: {kind: Pod, namespace: other, name: a}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: plain}
spec: {holderIdentity: a, leaseDurationSeconds: 5}
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: {name: instant}
spec: {leaseDurationSeconds: 0}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: plain}
value: 5
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: too-high}
value: 2000000000
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: system-mine}
value: 1
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: change-value}
value: 1
then: {value: 2}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "app:reader"}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: no-groups}
rules: [{resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: urls}
rules: [{nonResourceURLs: [/a], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: urls}
rules: [{nonResourceURLs: [/a], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: no-verbs}
rules: [{apiGroups: [""], resources: [pods]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: plain}
roleRef: {kind: Role, name: a}
subjects: [{kind: User, name: u}, {kind: Group, name: g}, {kind: ServiceAccount, name: s}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: subject-typo}
roleRef: {kind: Role, name: a}
subjects: [{kind: serviceaccount, name: s}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: account-with-group}
roleRef: {kind: Role, name: a}
subjects: [{kind: ServiceAccount, name: s, apiGroup: rbac.authorization.k8s.io}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: change-role}
roleRef: {kind: Role, name: a}
then: {roleRef: {name: b}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: plain}
roleRef: {kind: ClusterRole, name: a}
subjects: [{kind: ServiceAccount, name: s, namespace: a}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: of-role}
roleRef: {kind: Role, name: a}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: account-from-nowhere}
roleRef: {kind: ClusterRole, name: a}
subjects: [{kind: ServiceAccount, name: s}]
---
apiVersion: v1
kind: Secret
metadata: {name: bad-key}
stringData: {"a b": x}
---
apiVersion: v1
kind: Secret
metadata: {name: basic-without-keys}
type: kubernetes.io/basic-auth
---
apiVersion: v1
kind: Node
metadata: {name: taint-twice}
spec: {taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: aggregated}
aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}
