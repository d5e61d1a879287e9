# A pod that waits until it is let go, and then for a node with an SSD and port 8080 free. Try:
#   kubectl patch pod gated -p '{"spec": {"schedulingGates": null}}'
#   kubectl label node node-2 disk=ssd
apiVersion: v1
kind: Pod
metadata:
  name: gated
spec:
  schedulingGates:
    - name: example.com/approval
  nodeSelector: {disk: ssd}
  containers:
    - name: web
      image: nginx:1.27
      ports:
        - {containerPort: 80, hostPort: 8080}
