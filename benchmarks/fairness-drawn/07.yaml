pool:
  groups:
    g0:
      accept_surplus: true
      quota: 83%
    g1:
      accept_surplus: true
      quota: 17%
  hosts:
  - cpus: 16
    memory: 256GB
    name: n[1-6]
seed: 7
streams:
- count: 1282
  cpus: 1
  group: g0
  runtime: 2h-6h
  start: 0
  user: u0
- count: 346
  cpus: 2
  group: g0
  runtime: 4h-12h
  start: 3h
  user: u1
- count: 269
  cpus: 2
  group: g1
  runtime: 2h-6h
  start: 0
  user: u0
window:
- 12
- 96
