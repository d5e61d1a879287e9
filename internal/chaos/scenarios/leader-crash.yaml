about: A leader that dies frees its lease at once. Its successor catches up before it acts, so nothing is done twice.
steps:
  - kill: scheduler/leader
    for: 1s
  - wait: 500ms
  - kill: controller-manager/leader
    for: 1s
  # Every cache is now a second behind, so the next leader starts out not knowing what the last one did.
  - delay-watch: controller-manager/all
    by: 1s
    during:
      - wait: 2500ms
      - kill: controller-manager/leader
        for: 3s
        during:
          - wait: 2500ms
          - kill: controller-manager/leader
            for: 2s
  - delay-watch: scheduler/all
    by: 1s
    during:
      - wait: 1500ms
      - kill: scheduler/leader
        for: 2s
