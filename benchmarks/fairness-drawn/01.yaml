pool:
  groups:
    g0:
      accept_surplus: true
      quota: 33%
    g1:
      accept_surplus: true
      quota: 33%
    g2:
      accept_surplus: true
      quota: 34%
  hosts:
  - cpus: 32
    memory: 256GB
    name: n[1-4]
seed: 1
streams:
- count: 488
  cpus: 1
  group: g0
  runtime: 4h-12h
  start: 0
  user: u0
- count: 81
  cpus: 12
  group: g1
  runtime: 3h-5h
  start: 0
  user: u0
- count: 18
  cpus: 16
  group: g2
  runtime: 4h-12h
  start: 1h
  user: u0
- count: 90
  cpus: 2
  group: g2
  runtime: 4h-12h
  start: 0
  user: u1
- count: 309
  cpus: 1
  group: g2
  runtime: 2h-6h
  start: 0
  user: u2
window:
- 12
- 60
