---
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: image-tags}
spec: {containers: [{name: a, image: app}, {name: b, image: "app:latest"}, {name: c, image: "example.test:5000/app"}, {name: d, image: "app@sha256:abababababababababababababababababababababababababababababababab"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: guaranteed}
spec: {containers: [{name: main, image: "app:1", resources: {limits: {cpu: 500m, memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: burstable}
spec: {containers: [{name: main, image: "app:1", resources: {requests: {cpu: "0.0001"}, limits: {memory: 1024Mi, example.test/gpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probes}
spec: {containers: [{name: main, image: "app:1", readinessProbe: {httpGet: {port: http}}, livenessProbe: {grpc: {port: 90}}, startupProbe: {exec: {command: ["true"]}}, ports: [{name: http, containerPort: 80}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: hooks}
spec: {containers: [{name: main, image: "app:1", lifecycle: {preStop: {sleep: {seconds: 5}}, postStart: {httpGet: {port: 80}}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host-network}
spec: {containers: [{name: main, image: "app:1", ports: [{containerPort: 53, protocol: UDP}]}], hostNetwork: true}
---
apiVersion: v1
kind: Pod
metadata: {name: environment}
spec: {containers: [{name: main, image: "app:1", env: [{name: a.b, value: x}, {name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}, {name: M, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}], envFrom: [{secretRef: {name: s}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volumes}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a}, {name: b, hostPath: {path: /b}}, {name: c, secret: {secretName: s}}, {name: d, configMap: {name: c}}, {name: e, downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}}]}}, {name: f, projected: {sources: [{serviceAccountToken: {path: t}}]}}, {name: g, rbd: {monitors: [m], image: i}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: sidecar}
spec: {containers: [{name: main, image: "app:1"}], initContainers: [{name: s, image: "s:1", restartPolicy: Always, readinessProbe: {tcpSocket: {port: 1}}}, {name: i, image: "i:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: gated}
spec: {containers: [{name: main, image: "app:1"}], schedulingGates: [{name: example.test/wait}], readinessGates: [{conditionType: example.test/ok}]}
---
apiVersion: v1
kind: Pod
metadata: {name: no-token}
spec: {containers: [{name: main, image: "app:1"}], automountServiceAccountToken: false, serviceAccount: default}
---
apiVersion: v1
kind: Pod
metadata: {name: tolerates-all}
spec: {containers: [{name: main, image: "app:1"}], tolerations: [{operator: Exists}]}
---
apiVersion: v1
kind: Pod
metadata: {name: critical}
spec: {containers: [{name: main, image: "app:1"}], priorityClassName: system-node-critical}
---
apiVersion: v1
kind: Pod
metadata: {name: label-keys, labels: {app: a}}
spec: {containers: [{name: main, image: "app:1"}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [app]}]}}, topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {}, matchLabelKeys: [app]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: own-dns}
spec: {containers: [{name: main, image: "app:1"}], dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1], searches: [a.test.], options: [{name: ndots, value: "2"}]}, hostAliases: [{ip: 192.0.2.2, hostnames: [b]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: negative-grace}
spec: {containers: [{name: main, image: "app:1"}], terminationGracePeriodSeconds: -5}
---
apiVersion: v1
kind: Pod
metadata: {name: new-image}
spec: {containers: [{name: main, image: "app:1"}]}
then: {spec: {containers: [{name: main, image: "app:2"}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: new-deadline}
spec: {containers: [{name: main, image: "app:1"}]}
then: {spec: {activeDeadlineSeconds: 600}}
---
apiVersion: v1
kind: Pod
metadata: {name: gated-narrows}
spec: {containers: [{name: main, image: "app:1"}], schedulingGates: [{name: a}]}
then: {spec: {nodeSelector: {disk: ssd}}}
---
apiVersion: v1
kind: Pod
metadata: {name: Bad_Name}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bad-label, labels: {app: "two words"}}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bad-annotation-key, annotations: {"a/b/c": x}}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: bare-finalizer, finalizers: [cleanup]}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: owner-without-uid, ownerReferences: [{apiVersion: v1, kind: Pod, name: a}]}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: no-containers}
spec: {containers: []}
---
apiVersion: v1
kind: Pod
metadata: {name: no-image}
spec: {containers: [{name: main}]}
---
apiVersion: v1
kind: Pod
metadata: {name: no-container-name}
spec: {containers: [{image: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: upper-container-name}
spec: {containers: [{name: Main, image: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: same-container-name}
spec: {containers: [{name: a, image: a}, {name: a, image: b}]}
---
apiVersion: v1
kind: Pod
metadata: {name: padded-image}
spec: {containers: [{name: a, image: "a "}]}
---
apiVersion: v1
kind: Pod
metadata: {name: init-shares-name}
spec: {containers: [{name: main, image: "app:1"}], initContainers: [{name: main, image: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: init-probe}
spec: {containers: [{name: main, image: "app:1"}], initContainers: [{name: i, image: a, readinessProbe: {tcpSocket: {port: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: restart-typo}
spec: {containers: [{name: main, image: "app:1"}], restartPolicy: never}
---
apiVersion: v1
kind: Pod
metadata: {name: pull-typo}
spec: {containers: [{name: main, image: "app:1", imagePullPolicy: always}]}
---
apiVersion: v1
kind: Pod
metadata: {name: dns-typo}
spec: {containers: [{name: main, image: "app:1"}], dnsPolicy: Cluster}
---
apiVersion: v1
kind: Pod
metadata: {name: dns-none}
spec: {containers: [{name: main, image: "app:1"}], dnsPolicy: None}
---
apiVersion: v1
kind: Pod
metadata: {name: port-too-high}
spec: {containers: [{name: main, image: "app:1", ports: [{containerPort: 70000}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: port-missing}
spec: {containers: [{name: main, image: "app:1", ports: [{name: http}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: port-long-name}
spec: {containers: [{name: main, image: "app:1", ports: [{name: prometheus-metrics, containerPort: 1}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: port-protocol}
spec: {containers: [{name: main, image: "app:1", ports: [{containerPort: 80, protocol: HTTP}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: port-same-name}
spec: {containers: [{name: main, image: "app:1", ports: [{name: a, containerPort: 1}, {name: a, containerPort: 2}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host-port-twice}
spec: {containers: [{name: main, image: "app:1", ports: [{containerPort: 1, hostPort: 9}, {containerPort: 2, hostPort: 9}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host-network-port}
spec: {containers: [{name: main, image: "app:1", ports: [{containerPort: 1, hostPort: 9}]}], hostNetwork: true}
---
apiVersion: v1
kind: Pod
metadata: {name: request-over-limit}
spec: {containers: [{name: main, image: "app:1", resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: negative-request}
spec: {containers: [{name: main, image: "app:1", resources: {requests: {memory: -1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: resource-typo}
spec: {containers: [{name: main, image: "app:1", resources: {requests: {mem: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: gpu-without-limit}
spec: {containers: [{name: main, image: "app:1", resources: {requests: {example.test/gpu: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: half-a-gpu}
spec: {containers: [{name: main, image: "app:1", resources: {limits: {example.test/gpu: 500m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-no-name}
spec: {containers: [{name: main, image: "app:1", env: [{value: a}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-equals}
spec: {containers: [{name: main, image: "app:1", env: [{name: A=B}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-both}
spec: {containers: [{name: main, image: "app:1", env: [{name: A, value: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-unknown-field}
spec: {containers: [{name: main, image: "app:1", env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.node}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-all-labels}
spec: {containers: [{name: main, image: "app:1", env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.labels}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-no-key}
spec: {containers: [{name: main, image: "app:1", env: [{name: A, valueFrom: {secretKeyRef: {name: s}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-from-nothing}
spec: {containers: [{name: main, image: "app:1", envFrom: [{prefix: A}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-from-no-name}
spec: {containers: [{name: main, image: "app:1", envFrom: [{configMapRef: {}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env-divisor}
spec: {containers: [{name: main, image: "app:1", env: [{name: A, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1Mi}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: mount-unknown}
spec: {containers: [{name: main, image: "app:1", volumeMounts: [{name: data, mountPath: /d}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: mount-no-path}
spec: {containers: [{name: main, image: "app:1", volumeMounts: [{name: a}]}], volumes: [{name: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: mount-same-path}
spec: {containers: [{name: main, image: "app:1", volumeMounts: [{name: a, mountPath: /d}, {name: b, mountPath: /d}]}], volumes: [{name: a}, {name: b}]}
---
apiVersion: v1
kind: Pod
metadata: {name: mount-escapes}
spec: {containers: [{name: main, image: "app:1", volumeMounts: [{name: a, mountPath: /d, subPath: ../x}]}], volumes: [{name: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-two-types}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, emptyDir: {}, hostPath: {path: /a}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-same-name}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a}, {name: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-dotted}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: app.conf}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-secret-unnamed}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, secret: {}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-decimal-mode}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, configMap: {name: c, defaultMode: 755}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-absolute-item}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, configMap: {name: c, items: [{key: k, path: /etc/k}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-no-claim}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, persistentVolumeClaim: {}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-host-type}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, hostPath: {path: /a, type: Dir}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-short-token}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, projected: {sources: [{serviceAccountToken: {path: t, expirationSeconds: 60}}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volume-downward-node}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, downwardAPI: {items: [{path: node, fieldRef: {fieldPath: spec.nodeName}}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probe-empty}
spec: {containers: [{name: main, image: "app:1", livenessProbe: {periodSeconds: 5}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probe-two}
spec: {containers: [{name: main, image: "app:1", livenessProbe: {exec: {command: [a]}, tcpSocket: {port: 1}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probe-quoted-port}
spec: {containers: [{name: main, image: "app:1", readinessProbe: {httpGet: {port: "80"}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probe-no-port}
spec: {containers: [{name: main, image: "app:1", readinessProbe: {httpGet: {path: /}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probe-threshold}
spec: {containers: [{name: main, image: "app:1", livenessProbe: {tcpSocket: {port: 1}, successThreshold: 2}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probe-negative}
spec: {containers: [{name: main, image: "app:1", readinessProbe: {tcpSocket: {port: 1}, periodSeconds: -1}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: hook-too-long}
spec: {containers: [{name: main, image: "app:1", lifecycle: {preStop: {sleep: {seconds: 60}}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: toleration-value}
spec: {containers: [{name: main, image: "app:1"}], tolerations: [{key: a, operator: Exists, value: b}]}
---
apiVersion: v1
kind: Pod
metadata: {name: toleration-effect}
spec: {containers: [{name: main, image: "app:1"}], tolerations: [{key: a, effect: NoRun}]}
---
apiVersion: v1
kind: Pod
metadata: {name: toleration-seconds}
spec: {containers: [{name: main, image: "app:1"}], tolerations: [{key: a, effect: NoSchedule, tolerationSeconds: 1}]}
---
apiVersion: v1
kind: Pod
metadata: {name: toleration-operator}
spec: {containers: [{name: main, image: "app:1"}], tolerations: [{key: a, operator: In}]}
---
apiVersion: v1
kind: Pod
metadata: {name: selector-value}
spec: {containers: [{name: main, image: "app:1"}], nodeSelector: {disk: "a b"}}
---
apiVersion: v1
kind: Pod
metadata: {name: affinity-no-terms}
spec: {containers: [{name: main, image: "app:1"}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: []}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: affinity-operator}
spec: {containers: [{name: main, image: "app:1"}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Equals, values: [b]}]}]}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: affinity-no-values}
spec: {containers: [{name: main, image: "app:1"}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In}]}]}}}}
---
apiVersion: v1
kind: Pod
metadata: {name: affinity-weight}
spec: {containers: [{name: main, image: "app:1"}], affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 0, preference: {}}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: affinity-no-topology}
spec: {containers: [{name: main, image: "app:1"}], affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {}}]}}}
---
apiVersion: v1
kind: Pod
metadata: {name: spread-incomplete}
spec: {containers: [{name: main, image: "app:1"}], topologySpreadConstraints: [{topologyKey: zone}]}
---
apiVersion: v1
kind: Pod
metadata: {name: spread-twice}
spec: {containers: [{name: main, image: "app:1"}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule}, {maxSkew: 2, topologyKey: z, whenUnsatisfiable: DoNotSchedule}]}
---
apiVersion: v1
kind: Pod
metadata: {name: negative-user}
spec: {containers: [{name: main, image: "app:1"}], securityContext: {runAsUser: -1}}
---
apiVersion: v1
kind: Pod
metadata: {name: privileged-without-escalation}
spec: {containers: [{name: main, image: "app:1", securityContext: {privileged: true, allowPrivilegeEscalation: false}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: seccomp-typo}
spec: {containers: [{name: main, image: "app:1"}], securityContext: {seccompProfile: {type: Default}}}
---
apiVersion: v1
kind: Pod
metadata: {name: zero-deadline}
spec: {containers: [{name: main, image: "app:1"}], activeDeadlineSeconds: 0}
---
apiVersion: v1
kind: Pod
metadata: {name: dotted-hostname}
spec: {containers: [{name: main, image: "app:1"}], hostname: a.b}
---
apiVersion: v1
kind: Pod
metadata: {name: alias-address}
spec: {containers: [{name: main, image: "app:1"}], hostAliases: [{ip: 10.0.0, hostnames: [a]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-account}
spec: {containers: [{name: main, image: "app:1"}], serviceAccountName: nobody}
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-class}
spec: {containers: [{name: main, image: "app:1"}], priorityClassName: nothing}
---
apiVersion: v1
kind: Pod
metadata: {name: own-priority}
spec: {containers: [{name: main, image: "app:1"}], priority: 5}
---
apiVersion: v1
kind: Pod
metadata: {name: gated-and-placed}
spec: {containers: [{name: main, image: "app:1"}], nodeName: a, schedulingGates: [{name: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: ephemeral-on-create}
spec: {containers: [{name: main, image: "app:1"}], ephemeralContainers: [{name: e, image: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: change-command}
spec: {containers: [{name: main, image: "app:1"}]}
then: {spec: {containers: [{name: main, command: [a]}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: add-container}
spec: {containers: [{name: main, image: "app:1"}]}
then: {spec: {containers: [{name: b, image: b}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: longer-deadline}
spec: {containers: [{name: main, image: "app:1"}], activeDeadlineSeconds: 600}
then: {spec: {activeDeadlineSeconds: 900}}
---
apiVersion: v1
kind: Pod
metadata: {name: drop-toleration}
spec: {containers: [{name: main, image: "app:1"}], tolerations: [{key: a}]}
then: {spec: {tolerations: []}}
---
apiVersion: v1
kind: Pod
metadata: {name: add-gate}
spec: {containers: [{name: main, image: "app:1"}], schedulingGates: [{name: a}]}
then: {spec: {schedulingGates: [{name: b}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: hardened}
spec: {containers: [{name: main, image: "app:1", securityContext: {readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}, appArmorProfile: {type: RuntimeDefault}}}], securityContext: {runAsNonRoot: true, fsGroup: 1, seccompProfile: {type: RuntimeDefault}, sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: scratch-claim}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: huge-pages}
spec: {containers: [{name: main, image: "app:1", resources: {limits: {memory: 1Gi, hugepages-2Mi: 4Mi}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: pod-limits}
spec: {containers: [{name: main, image: "app:1"}], resources: {limits: {cpu: 1, memory: 1Gi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pod-limits-over-requests}
spec: {containers: [{name: main, image: "app:1", resources: {requests: {cpu: 100m}}}], resources: {limits: {cpu: 1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: pod-limit-too-low}
spec: {containers: [{name: main, image: "app:1", resources: {limits: {cpu: 2}}}], resources: {limits: {cpu: 1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: port-twice}
spec: {containers: [{name: main, image: "app:1", ports: [{containerPort: 80}, {containerPort: 80}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: millibytes}
spec: {containers: [{name: main, image: "app:1", resources: {requests: {memory: 100m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: sysctl-name}
spec: {containers: [{name: main, image: "app:1"}], securityContext: {sysctls: [{name: "net core", value: "0"}]}}
---
apiVersion: v1
kind: Pod
metadata: {name: apparmor-typo}
spec: {containers: [{name: main, image: "app:1", securityContext: {appArmorProfile: {type: Default}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: admin-without-escalation}
spec: {containers: [{name: main, image: "app:1", securityContext: {allowPrivilegeEscalation: false, capabilities: {add: [CAP_SYS_ADMIN]}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: nameservers}
spec: {containers: [{name: main, image: "app:1"}], dnsConfig: {nameservers: [192.0.2.1, 192.0.2.2, 192.0.2.3, dns]}}
---
apiVersion: v1
kind: Pod
metadata: {name: header-name}
spec: {containers: [{name: main, image: "app:1", readinessProbe: {httpGet: {port: 1, scheme: https, httpHeaders: [{name: "a b", value: c}]}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: resize-policy}
spec: {containers: [{name: main, image: "app:1", resizePolicy: [{resourceName: disk, restartPolicy: Never}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-claim}
spec: {containers: [{name: main, image: "app:1", resources: {claims: [{name: gpu}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: unknown-runtime}
spec: {containers: [{name: main, image: "app:1"}], runtimeClassName: gvisor}
---
apiVersion: v1
kind: Pod
metadata: {name: deletion-cost, annotations: {controller.kubernetes.io/pod-deletion-cost: high}}
spec: {containers: [{name: main, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: own-overhead}
spec: {containers: [{name: main, image: "app:1"}], overhead: {cpu: 1}}
---
apiVersion: v1
kind: Pod
metadata: {name: os-typo}
spec: {containers: [{name: main, image: "app:1"}], os: {name: Linux}}
---
apiVersion: v1
kind: Pod
metadata: {name: device-from-scratch}
spec: {containers: [{name: main, image: "app:1", volumeDevices: [{name: a, devicePath: /dev/a}]}], volumes: [{name: a}]}
---
apiVersion: v1
kind: Pod
metadata: {name: projected-same-path}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, projected: {sources: [{secret: {name: s, items: [{key: a, path: p}]}}, {configMap: {name: c, items: [{key: a, path: p}]}}]}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: nfs-relative}
spec: {containers: [{name: main, image: "app:1"}], volumes: [{name: a, nfs: {server: s, path: a}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: spread-key-twice}
spec: {containers: [{name: main, image: "app:1"}], topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [app]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: affinity-field}
spec: {containers: [{name: main, image: "app:1"}], affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [{key: spec.name, operator: In, values: [a, b]}]}]}}}}
