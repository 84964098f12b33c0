study: counts
simulation:
  size: 4200
  days: 70
  anomalies: 0.01
audit:
  plants: 25
