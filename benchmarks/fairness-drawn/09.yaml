pool:
  groups:
    g0:
      accept_surplus: true
      quota: 25%
    g1:
      accept_surplus: true
      quota: 75%
  hosts:
  - cpus: 32
    memory: 256GB
    name: n[1-6]
seed: 9
streams:
- count: 264
  cpus: 2
  group: g0
  runtime: 3h-5h
  start: 0
  time_limit: 7h
  user: u0
- count: 520
  cpus: 1
  group: g0
  runtime: 3h-5h
  start: 3h
  time_limit: 7h
  user: u1
- count: 178
  cpus: 3
  group: g0
  runtime: 3h-5h
  start: 3h
  time_limit: 7h
  user: u2
- count: 392
  cpus: 12
  group: g1
  runtime: 2h-6h
  start: 1h
  time_limit: 8h
  user: u0
window:
- 12
- 96
