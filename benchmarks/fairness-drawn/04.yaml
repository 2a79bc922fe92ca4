pool:
  groups:
    g0:
      accept_surplus: true
      quota: 50%
    g1:
      accept_surplus: true
      quota: 25%
    g2:
      accept_surplus: true
      quota: 25%
  hosts:
  - cpus: 16
    memory: 256GB
    name: n[1-4]
seed: 4
streams:
- count: 672
  cpus: 1
  group: g0
  runtime: 2h-6h
  start: 0
  user: u0
- count: 14
  cpus: 16
  group: g1
  runtime: 3h-5h
  start: 2h
  user: u0
- count: 26
  cpus: 6
  group: g1
  runtime: 2h-6h
  start: 0
  user: u1
- count: 26
  cpus: 6
  group: g1
  runtime: 2h-6h
  start: 0
  user: u2
- count: 23
  cpus: 6
  group: g2
  runtime: 4h-12h
  start: 1h
  user: u0
- count: 38
  cpus: 3
  group: g2
  runtime: 4h-12h
  start: 2h
  user: u1
window:
- 12
- 60
