about: Every process is killed at the same moment. Nothing that was acknowledged is lost.
steps:
  - kill: all
    for: 1s
  - wait: 1s
  - kill: all
    for: 1s
