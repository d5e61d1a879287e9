{{- range until (int .Values.apps) }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop-{{ . }}}
data: {MODE: live}
---
apiVersion: v1
kind: Service
metadata: {name: shop-{{ . }}}
spec:
  selector: {app: shop-{{ . }}}
  ports: [{port: 80}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop-{{ . }}}
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop-{{ . }}}
  template:
    metadata:
      labels: {app: shop-{{ . }}}
    spec:
      containers:
        - name: web
          image: nginx:1.27-alpine
          envFrom: [{configMapRef: {name: shop-{{ . }}}}]
{{- end }}
