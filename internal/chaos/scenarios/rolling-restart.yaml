about: Every process is stopped and started in turn, as in an upgrade. Leaders hand over, and pods do not notice.
steps:
  - restart: all
