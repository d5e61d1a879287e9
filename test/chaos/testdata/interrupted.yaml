manifests: [../../../examples/web.yaml]
steps:
  - kill: scheduler-1
    during:
      - isolate: apiserver-1
        during: [{freeze: nodelet-1, for: 5m}]
