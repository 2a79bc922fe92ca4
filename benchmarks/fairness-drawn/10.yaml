pool:
  groups:
    g0:
      accept_surplus: true
      quota: 33%
    g1:
      accept_surplus: true
      quota: 67%
  hosts:
  - cpus: 16
    memory: 256GB
    name: n[1-8]
seed: 10
streams:
- count: 458
  cpus: 1
  group: g0
  runtime: 2h-6h
  start: 0
  user: u0
- count: 22
  cpus: 16
  group: g0
  runtime: 4h-12h
  start: 2h
  user: u1
- count: 233
  cpus: 2
  group: g0
  runtime: 2h-6h
  start: 2h
  user: u2
- count: 736
  cpus: 1
  group: g1
  runtime: 4h-12h
  start: 1h
  user: u0
- count: 99
  cpus: 8
  group: g1
  runtime: 4h-12h
  start: 3h
  user: u1
window:
- 12
- 96
