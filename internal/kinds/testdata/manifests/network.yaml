---
apiVersion: v1
kind: Service
metadata: {name: plain}
spec: {selector: {app: a}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: headless}
spec: {clusterIP: None, selector: {app: a}}
---
apiVersion: v1
kind: Service
metadata: {name: headless-by-hand}
spec: {clusterIP: None}
---
apiVersion: v1
kind: Service
metadata: {name: node-port}
spec: {type: NodePort, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP, targetPort: dns}]}
---
apiVersion: v1
kind: Service
metadata: {name: balanced}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias}
spec: {type: ExternalName, externalName: db.example.test}
---
apiVersion: v1
kind: Service
metadata: {name: sticky}
spec: {sessionAffinity: ClientIP, externalIPs: [192.0.2.1], ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: prefers-dual}
spec: {ipFamilyPolicy: PreferDualStack, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: to-node-port}
spec: {ports: [{port: 80}]}
then: {spec: {type: NodePort}}
---
apiVersion: v1
kind: Service
metadata: {name: from-balanced}
spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}
then: {spec: {type: ClusterIP}}
---
apiVersion: v1
kind: Service
metadata: {name: to-alias}
spec: {ports: [{port: 80}]}
then: {spec: {type: ExternalName, externalName: a.test}}
---
apiVersion: v1
kind: Service
metadata: {name: from-alias}
spec: {type: ExternalName, externalName: a.test, ports: [{port: 80}]}
then: {spec: {type: ClusterIP}}
---
apiVersion: v1
kind: Service
metadata: {name: 1st}
spec: {ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: no-ports}
spec: {selector: {app: a}}
---
apiVersion: v1
kind: Service
metadata: {name: unnamed-ports}
spec: {ports: [{port: 1}, {port: 2}]}
---
apiVersion: v1
kind: Service
metadata: {name: same-port}
spec: {ports: [{name: a, port: 1}, {name: b, port: 1}]}
---
apiVersion: v1
kind: Service
metadata: {name: port-zero}
spec: {ports: [{targetPort: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: quoted-target}
spec: {ports: [{port: 80, targetPort: "80"}]}
---
apiVersion: v1
kind: Service
metadata: {name: type-typo}
spec: {type: Nodeport, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: low-node-port}
spec: {type: NodePort, ports: [{port: 80}]}
then: {spec: {ports: [{port: 80, nodePort: 8080}]}}
---
apiVersion: v1
kind: Service
metadata: {name: needless-node-port}
spec: {ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: v1
kind: Service
metadata: {name: foreign-address}
spec: {clusterIP: 192.0.2.1, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: broken-address}
spec: {clusterIP: none, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: headless-node-port}
spec: {type: NodePort, clusterIP: None, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: alias-of-nothing}
spec: {type: ExternalName}
---
apiVersion: v1
kind: Service
metadata: {name: alias-of-url}
spec: {type: ExternalName, externalName: "https://a.test"}
---
apiVersion: v1
kind: Service
metadata: {name: needs-dual}
spec: {ipFamilyPolicy: RequireDualStack, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: ipv6}
spec: {ipFamilies: [IPv6], ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: local-inside}
spec: {externalTrafficPolicy: Local, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: loopback-external}
spec: {externalIPs: [127.0.0.1], ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: ranges}
spec: {type: LoadBalancer, loadBalancerSourceRanges: [10.0.0.1], ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: to-headless}
spec: {ports: [{port: 80}]}
then: {spec: {clusterIP: None}}
---
apiVersion: v1
kind: Endpoints
metadata: {name: by-hand}
subsets: [{addresses: [{ip: 192.0.2.1}, {ip: 192.0.2.2}], ports: [{name: a, port: 1}, {name: b, port: 2}]}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: host-name}
subsets: [{addresses: [{ip: db.test}]}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: loopback}
subsets: [{addresses: [{ip: 127.0.0.1}]}]
---
apiVersion: v1
kind: Endpoints
metadata: {name: no-addresses}
subsets: [{ports: [{port: 1}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: plain}
addressType: IPv4
endpoints: [{addresses: [192.0.2.1]}]
ports: [{port: 80}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: no-type}
endpoints: []
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: wrong-family}
addressType: IPv6
endpoints: [{addresses: [192.0.2.1]}]
---
apiVersion: v1
kind: Service
metadata: {name: port-name}
spec: {ports: [{name: HTTP, port: 80, protocol: tcp}]}
---
apiVersion: v1
kind: Service
metadata: {name: same-node-port}
spec: {type: NodePort, ports: [{name: a, port: 1, nodePort: 30001}, {name: b, port: 2, nodePort: 30001}]}
---
apiVersion: v1
kind: Service
metadata: {name: without-node-ports}
spec: {type: LoadBalancer, allocateLoadBalancerNodePorts: false, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: selector-value}
spec: {selector: {app: "a b"}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: nearby}
spec: {trafficDistribution: PreferClose, ports: [{port: 80}]}
