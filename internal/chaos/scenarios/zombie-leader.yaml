about: A frozen leader wakes after its successor has taken over. Its writes still arrive, and the store refuses them.
steps:
  # The delay keeps writes on their way, so that some are caught by the freeze.
  - delay: controller-manager/leader
    by: 150ms
    during:
      - wait: 1s
      - freeze: same
        for: 3s
      - wait: 500ms
  - delay: scheduler/leader
    by: 150ms
    during:
      - wait: 1s
      - freeze: same
        for: 3s
      - wait: 500ms
  # A leader that is cut off goes on deciding. What it sent arrives when the link heals.
  - delay-watch: controller-manager/leader
    by: 600ms
    during:
      - wait: 1500ms
      - isolate: same
        for: 3s
