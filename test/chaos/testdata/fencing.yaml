steps:
  - delay-watch: controller-manager/leader
    by: 600ms
    during: [{wait: 1s}, {isolate: same, for: 3s}]
