# One Service of each type. See them with: kubectl get services,endpointslices
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 3
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: web
          image: nginx:1.27
          ports: [{name: http, containerPort: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector: {app: shop}
  ports: [{port: 8080, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata:
  name: shop-pods
spec:
  clusterIP: None
  selector: {app: shop}
---
apiVersion: v1
kind: Service
metadata:
  name: shop-nodes
spec:
  type: NodePort
  selector: {app: shop}
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata:
  name: shop-public
spec:
  type: LoadBalancer
  selector: {app: shop}
  ports: [{port: 8080, targetPort: http}]
---
apiVersion: v1
kind: Service
metadata:
  name: payments
spec:
  type: ExternalName
  externalName: payments.example.com
---
# With no selector, a Service leads to addresses that you list yourself.
apiVersion: v1
kind: Service
metadata:
  name: warehouse
spec:
  ports: [{port: 5432}]
---
apiVersion: v1
kind: Endpoints
metadata:
  name: warehouse
subsets:
  - addresses: [{ip: 192.0.2.10}]
    ports: [{port: 5432}]
