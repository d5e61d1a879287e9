about: One apiserver dies, hangs or is cut off. The others elect a Raft leader, and every client moves on.
steps:
  - kill: apiserver/leader
    for: 1500ms
  - wait: 500ms
  - freeze: apiserver/leader
    for: 2s
  - wait: 1s
  - isolate: apiserver/any
    for: 2s
