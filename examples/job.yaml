# Six numbered pieces of work, three at a time. Kill the leader meanwhile: exactly six pods run.
#   skiff kill controller-manager/leader
#   kubectl get jobs,pods
apiVersion: batch/v1
kind: Job
metadata:
  name: render
spec:
  completionMode: Indexed
  completions: 6
  parallelism: 3
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      annotations: {skiff.dev/run-time: 2s} # how long a fake pod works
    spec:
      restartPolicy: Never
      containers:
        - name: render
          image: busybox:1.37
          command: [sh, -c, 'echo "frame $JOB_COMPLETION_INDEX"; sleep 2']
