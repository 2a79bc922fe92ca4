pool:
  groups:
    g0:
      accept_surplus: true
      quota: 17%
    g1:
      accept_surplus: true
      quota: 17%
    g2:
      accept_surplus: true
      quota: 33%
    g3:
      accept_surplus: true
      quota: 33%
  hosts:
  - cpus: 16
    memory: 256GB
    name: n[1-4]
seed: 8
streams:
- count: 100
  cpus: 2
  group: g0
  runtime: 4h-12h
  start: 0
  user: u0
- count: 13
  cpus: 12
  group: g1
  runtime: 4h-12h
  start: 1h
  user: u0
- count: 17
  cpus: 12
  group: g1
  runtime: 2h-6h
  start: 3h
  user: u1
- count: 37
  cpus: 4
  group: g1
  runtime: 2h-6h
  start: 2h
  user: u2
- count: 30
  cpus: 16
  group: g2
  runtime: 4h-12h
  start: 3h
  user: u0
- count: 26
  cpus: 12
  group: g3
  runtime: 3h-5h
  start: 0
  user: u0
- count: 45
  cpus: 6
  group: g3
  runtime: 2h-6h
  start: 0
  user: u1
- count: 26
  cpus: 12
  group: g3
  runtime: 3h-5h
  start: 3h
  user: u2
window:
- 12
- 96
