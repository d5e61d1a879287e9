# A pod with three kinds of storage. See them with: kubectl get pvc,pv
#
# A claim of the default class gets a new folder on the node that its first pod goes to.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: notes
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
# A volume made by hand, and a claim that takes it.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: archive
spec:
  storageClassName: manual
  capacity: {storage: 10Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /srv/archive, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: archive
spec:
  storageClassName: manual
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: v1
kind: Pod
metadata:
  name: writer
spec:
  containers:
    - name: web
      image: nginx:1.27
      volumeMounts:
        - {name: notes, mountPath: /notes}
        - {name: archive, mountPath: /archive}
        - {name: scratch, mountPath: /scratch}
  volumes:
    - name: notes
      persistentVolumeClaim: {claimName: notes}
    - name: archive
      persistentVolumeClaim: {claimName: archive}
    # The claim "writer-scratch" comes and goes with the pod.
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 1Gi}
