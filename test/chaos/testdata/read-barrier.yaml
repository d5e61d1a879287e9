steps:
  - {isolate: apiserver/leader, raft: true, for: 2s}
