---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: plain}
spec: {tls: [{hosts: [b.test]}], ingressClassName: web, rules: [{host: "*.a.test", http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: no-path-type}
spec: {rules: [{host: a.test, http: {paths: [{path: /, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: relative-path}
spec: {rules: [{host: a.test, http: {paths: [{path: a, pathType: Exact, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: address-host}
spec: {rules: [{host: 192.0.2.1, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: no-port}
spec: {rules: [{host: a.test, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a}}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: plain}
spec: {controller: a.test/web, parameters: {apiGroup: a.test, kind: P, name: p}}
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: bare-controller}
spec: {controller: web}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: plain}
spec: {podSelector: {}, egress: [{ports: [{port: 53}], to: [{ipBlock: {cidr: 10.0.0.0/8}}]}]}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: bad-range}
spec: {podSelector: {}, policyTypes: [ingress], ingress: [{from: [{ipBlock: {cidr: 10.0.0.1}}]}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: plain}
spec: {hard: {pods: 1000}, scopes: [Terminating]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: negative}
spec: {hard: {pods: -1}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: plain}
spec: {limits: [{type: Container, max: {cpu: 2}, min: {memory: 1Mi}}]}
---
apiVersion: v1
kind: LimitRange
metadata: {name: default-over-max}
spec: {limits: [{type: Container, max: {cpu: 1}, default: {cpu: 2}, defaultRequest: {cpu: 1}}]}
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: plain}
handler: runc
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: no-handler}
---
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: plain.test}
spec: {}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: plain}
spec: {drivers: []}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: {name: plain}
driverName: a.test
parameters: {a: b}
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: plain}
spec: {attacher: a.test, nodeName: a, source: {persistentVolumeName: v}}
---
apiVersion: storage.k8s.io/v1
kind: CSIStorageCapacity
metadata: {name: plain}
storageClassName: a
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: plain}
webhooks: [{name: a.b.test, clientConfig: {service: {namespace: a, name: b}}, rules: [{apiGroups: [a.test], apiVersions: [v1], resources: [as], operations: [CREATE]}], sideEffects: None, admissionReviewVersions: [v1]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: plain}
webhooks: [{name: a.b.test, clientConfig: {service: {namespace: a, name: b}}, rules: [{apiGroups: [a.test], apiVersions: [v1], resources: [as], operations: [CREATE]}], sideEffects: None, admissionReviewVersions: [v1]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: of-old}
webhooks: [{name: a.b.test, clientConfig: {service: {namespace: a, name: b}}, rules: [{apiGroups: [a.test], apiVersions: [v1], resources: [as], operations: [CREATE]}]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: plain}
spec: {matchConstraints: {resourceRules: [{apiGroups: [a.test], apiVersions: [v1], resources: [as], operations: [CREATE]}]}, validations: [{expression: "true"}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: plain}
spec: {policyName: a, validationActions: [Deny]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-actions}
spec: {policyName: a}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: resource-typo}
spec: {hard: {request.cpu: 1}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: no-level}
spec: {priorityLevelConfiguration: {name: ""}}
