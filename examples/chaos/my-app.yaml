# A scenario of one's own: skiff chaos run examples/chaos/my-app.yaml
about: The Raft leader dies while the controller-manager's leader is frozen.
manifests: [../web.yaml, ../statefulset.yaml]
steps:
  - freeze: controller-manager/leader
    for: 3s
    during:
      - wait: 500ms
      - kill: apiserver/leader
        for: 1s
  - kill: nodelet/any
    for: 1s
