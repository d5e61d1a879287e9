about: The Raft leader is left in a minority, while clients still reach it. It refuses them, and never answers from the past.
steps:
  - isolate: apiserver/minority
    from: others
    for: 3s
  - wait: 1s
  - isolate: apiserver/leader
    raft: true
    for: 3s
