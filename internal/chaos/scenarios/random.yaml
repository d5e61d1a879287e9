about: Faults of every kind, often two or three at once, as the seed draws them.
duration: 30s
steps:
  - random: 1
