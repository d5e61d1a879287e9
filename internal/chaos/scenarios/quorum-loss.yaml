about: With most apiservers gone, every request is refused, for longer than it takes to evict a pod. Running pods go on, then and after.
steps:
  - kill: apiserver/majority
    for: 10s
  - wait: 5s
