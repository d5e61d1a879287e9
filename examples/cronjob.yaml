# A Job every five seconds, never two at once. Try:
#   kubectl get jobs --watch
#   skiff kill controller-manager/leader
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "@every 5s" # or five fields, such as "30 6 * * MON-FRI"
  timeZone: Europe/Lisbon
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: report, image: "busybox:1.37", command: [date]}
