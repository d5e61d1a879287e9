about: Enough faults to exercise every promise.
steps:
  - kill: scheduler/leader
    during: [{kill: apiserver/leader, for: 500ms}]
  - freeze: controller-manager/leader
    for: 4s
    during: [{isolate: nodelet/all, for: 300ms}]
  - isolate: apiserver/leader
    raft: true
    for: 1500ms
  - random: 2
  - kill: all
    for: 100ms
