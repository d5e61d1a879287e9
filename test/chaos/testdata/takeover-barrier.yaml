steps:
  - delay-watch: controller-manager/all
    by: 1s
    during: [{wait: 2500ms}, {kill: controller-manager/leader, for: 1500ms}]
