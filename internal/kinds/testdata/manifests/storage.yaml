---
apiVersion: v1
kind: PersistentVolume
metadata: {name: plain}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], hostPath: {path: /a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], storageClassName: a, local: {path: /a}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: Exists}]}]}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: ceph}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], rbd: {monitors: [m], image: i}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: no-source}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce]}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: bare}
spec: {hostPath: {path: /a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: local-anywhere}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], local: {path: /a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: two-sources}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], hostPath: {path: /a}, nfs: {server: s, path: /a}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: policy-typo}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], hostPath: {path: /a}, persistentVolumeReclaimPolicy: Keep}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: moved}
spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany, ReadWriteOnce], storageClassName: moved, hostPath: {path: /a}}
then: {spec: {hostPath: {path: /b}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: plain}
spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: no-modes}
spec: {storageClassName: slow, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: short-mode}
spec: {storageClassName: slow, accessModes: [RWO], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: no-size}
spec: {storageClassName: slow, accessModes: [ReadWriteOnce]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: zero}
spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 0}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: one-pod-and-more}
spec: {storageClassName: slow, accessModes: [ReadWriteOncePod, ReadOnlyMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: change-class}
spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
then: {spec: {storageClassName: fast}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: plain}
provisioner: a.test/disk
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: preferred, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}
provisioner: a.test/disk
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: no-provisioner}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: mode-typo}
provisioner: a
volumeBindingMode: Wait
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: change-parameters}
provisioner: a
then: {parameters: {a: b}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cloned}
spec: {storageClassName: slow, accessModes: [ReadWriteOnce], dataSource: {kind: PersistentVolumeClaim, name: a}, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: grow-unbound}
spec: {storageClassName: slow, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
then: {spec: {resources: {requests: {storage: 2Gi}}}}
