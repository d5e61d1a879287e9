# The same cluster as `skiff up`, with one service a process. See docs/compose.md.
# Nothing restarts by itself: a process that you kill stays dead until you start it.
name: skiff

x-process: &process
  image: skiff:local
  pull_policy: never
  cap_drop: [ALL]
  depends_on:
    credentials: {condition: service_completed_successfully}
  healthcheck:
    test: [CMD, skiff, probe, /own]
    interval: 5s
    timeout: 3s
    retries: 2
    start_period: 30s

x-apiserver: &apiserver
  <<: *process
  entrypoint:
    - apiserver
    - --pki=/own
    - --admin-address=0.0.0.0:8443
    - --timings=${SKIFF_TIMINGS:-lab}
    - --data-dir=/own/data
    - --rest-address=0.0.0.0:6443
    - --grpc-address=0.0.0.0:6444
    - --peer-address=0.0.0.0:2380
    - --members=apiserver-1=apiserver-1:2380,apiserver-2=apiserver-2:2380,apiserver-3=apiserver-3:2380

x-scheduler: &scheduler
  <<: *process
  entrypoint:
    - scheduler
    - --pki=/own
    - --admin-address=0.0.0.0:8443
    - --timings=${SKIFF_TIMINGS:-lab}
    - --apiservers=apiserver-1:6444,apiserver-2:6444,apiserver-3:6444

x-controller-manager: &controller-manager
  <<: *process
  entrypoint:
    - controller-manager
    - --pki=/own
    - --admin-address=0.0.0.0:8443
    - --timings=${SKIFF_TIMINGS:-lab}
    - --apiservers=apiserver-1:6444,apiserver-2:6444,apiserver-3:6444
    - --inventory=/inventory/inventory.json

x-nodelet: &nodelet
  <<: *process
  entrypoint:
    - nodelet
    - --pki=/own
    - --admin-address=0.0.0.0:8443
    - --timings=${SKIFF_TIMINGS:-lab}
    - --apiservers=apiserver-1:6444,apiserver-2:6444,apiserver-3:6444

# A real node runs containerd beside its nodelet, which takes nearly all that root may do.
x-real-node: &real-node
  <<: *process
  image: skiff-node:local
  profiles: [containerd]
  cap_add: [ALL]
  cap_drop: [SYS_RESOURCE]
  security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
  cgroup: private
  init: true
  tmpfs: [/run]
  entrypoint:
    - skiff
    - contained
    - /own/node
    - --
    - nodelet
    - --pki=/own
    - --admin-address=0.0.0.0:8443
    - --timings=${SKIFF_TIMINGS:-lab}
    - --apiservers=apiserver-1:6444,apiserver-2:6444,apiserver-3:6444
    - --runtime=containerd
    - --containerd-socket=/run/skiff/containerd.sock
    - --cni-config-dir=/run/skiff/cni
    - --data-dir=/own/data
    - --config=/etc/skiff/real-nodes.yaml

services:
  # Builds the image, and at the first start gives each process's volume its credentials.
  credentials:
    image: skiff:local
    pull_policy: build
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: skiff
      args: [GO_IMAGE, BASE_IMAGE]
    network_mode: none
    command:
      - skiff
      - provision
      - --timings=${SKIFF_TIMINGS:-lab}
      - --publish=gateway=127.0.0.1:${SKIFF_PORT:-16443}
      - --publish=dashboard=127.0.0.1:${SKIFF_DASHBOARD_PORT:-16480}
      - --publish=apiserver-1=127.0.0.1:${SKIFF_PORT_1:-16444}
      - --publish=apiserver-2=127.0.0.1:${SKIFF_PORT_2:-16445}
      - --publish=apiserver-3=127.0.0.1:${SKIFF_PORT_3:-16446}
    volumes:
      - state:/state
      - inventory:/state/clusters/skiff/inventory
      - apiserver-1:/state/clusters/skiff/pki/apiserver-1
      - apiserver-2:/state/clusters/skiff/pki/apiserver-2
      - apiserver-3:/state/clusters/skiff/pki/apiserver-3
      - scheduler-1:/state/clusters/skiff/pki/scheduler-1
      - scheduler-2:/state/clusters/skiff/pki/scheduler-2
      - scheduler-3:/state/clusters/skiff/pki/scheduler-3
      - controller-manager-1:/state/clusters/skiff/pki/controller-manager-1
      - controller-manager-2:/state/clusters/skiff/pki/controller-manager-2
      - controller-manager-3:/state/clusters/skiff/pki/controller-manager-3
      - nodelet-1:/state/clusters/skiff/pki/nodelet-1
      - nodelet-2:/state/clusters/skiff/pki/nodelet-2
      - nodelet-3:/state/clusters/skiff/pki/nodelet-3
      - nodelet-4:/state/clusters/skiff/pki/nodelet-4
      - nodelet-5:/state/clusters/skiff/pki/nodelet-5
      - gateway:/state/clusters/skiff/pki/gateway

  # Also where the skiff command runs, so it alone has the administrator's credentials.
  gateway:
    <<: *process
    command: [skiff, gateway]
    ports: ["127.0.0.1:${SKIFF_PORT:-16443}:6443", "127.0.0.1:${SKIFF_DASHBOARD_PORT:-16480}:8080"]
    volumes: ["state:/state", "gateway:/state/clusters/skiff/pki/gateway", "gateway:/own"]

  apiserver-1:
    <<: *apiserver
    command: [--name=apiserver-1]
    ports: ["127.0.0.1:${SKIFF_PORT_1:-16444}:6443"]
    volumes: ["apiserver-1:/own"]
  apiserver-2:
    <<: *apiserver
    command: [--name=apiserver-2]
    ports: ["127.0.0.1:${SKIFF_PORT_2:-16445}:6443"]
    volumes: ["apiserver-2:/own"]
  apiserver-3:
    <<: *apiserver
    command: [--name=apiserver-3]
    ports: ["127.0.0.1:${SKIFF_PORT_3:-16446}:6443"]
    volumes: ["apiserver-3:/own"]

  scheduler-1:
    <<: *scheduler
    command: [--name=scheduler-1]
    volumes: ["scheduler-1:/own"]
  scheduler-2:
    <<: *scheduler
    command: [--name=scheduler-2]
    volumes: ["scheduler-2:/own"]
  scheduler-3:
    <<: *scheduler
    command: [--name=scheduler-3]
    volumes: ["scheduler-3:/own"]

  controller-manager-1:
    <<: *controller-manager
    command: [--name=controller-manager-1]
    volumes: ["controller-manager-1:/own", "inventory:/inventory:ro"]
  controller-manager-2:
    <<: *controller-manager
    command: [--name=controller-manager-2]
    volumes: ["controller-manager-2:/own", "inventory:/inventory:ro"]
  controller-manager-3:
    <<: *controller-manager
    command: [--name=controller-manager-3]
    volumes: ["controller-manager-3:/own", "inventory:/inventory:ro"]

  nodelet-1:
    <<: *nodelet
    command: [--name=nodelet-1, --nodes=node-1, "--advertise-address=nodelet-1:8443"]
    volumes: ["nodelet-1:/own"]
  nodelet-2:
    <<: *nodelet
    command: [--name=nodelet-2, --nodes=node-2, "--advertise-address=nodelet-2:8443"]
    volumes: ["nodelet-2:/own"]
  nodelet-3:
    <<: *nodelet
    command: [--name=nodelet-3, --nodes=node-3, "--advertise-address=nodelet-3:8443"]
    volumes: ["nodelet-3:/own"]

  nodelet-4:
    <<: *real-node
    pull_policy: build
    build:
      context: .
      dockerfile: deploy/Dockerfile
      target: node
      args: [GO_IMAGE, BASE_IMAGE]
    command: [--name=nodelet-4, --nodes=node-4, "--advertise-address=nodelet-4:8443"]
    volumes: ["nodelet-4:/own"]
  nodelet-5:
    <<: *real-node
    command: [--name=nodelet-5, --nodes=node-5, "--advertise-address=nodelet-5:8443"]
    volumes: ["nodelet-5:/own"]

volumes:
  state:
  inventory:
  gateway:
  apiserver-1:
  apiserver-2:
  apiserver-3:
  scheduler-1:
  scheduler-2:
  scheduler-3:
  controller-manager-1:
  controller-manager-2:
  controller-manager-3:
  nodelet-1:
  nodelet-2:
  nodelet-3:
  nodelet-4:
  nodelet-5:
