# Example figures for a small computer, not measurements of this one.
energy:
  idle_watts: 2.7
  busy_watts: 6.4
