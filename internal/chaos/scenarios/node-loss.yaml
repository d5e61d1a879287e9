about: A node goes silent. A Deployment's pods are replaced, but a StatefulSet's must wait, since they may still be running.
steps:
  - isolate: nodelet/any
    for: 11s
  - wait: 1s
  - kill: nodelet/any
    for: 2s
