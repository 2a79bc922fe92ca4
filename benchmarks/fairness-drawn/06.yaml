pool:
  hosts:
  - cpus: 16
    memory: 256GB
    name: n[1-8]
seed: 6
streams:
- count: 1373
  cpus: 1
  runtime: 2h-6h
  start: 0
  time_limit: 8h
  user: u0
- count: 93
  cpus: 16
  runtime: 3h-5h
  start: 2h
  time_limit: 7h
  user: u1
- count: 178
  cpus: 8
  runtime: 2h-6h
  start: 2h
  time_limit: 8h
  user: u2
window:
- 12
- 96
