pool:
  groups:
    g0:
      accept_surplus: true
      quota: 27%
    g1:
      accept_surplus: true
      quota: 33%
    g2:
      accept_surplus: true
      quota: 7%
    g3:
      accept_surplus: true
      quota: 33%
  hosts:
  - cpus: 32
    memory: 256GB
    name: n[1-4]
seed: 3
streams:
- count: 725
  cpus: 1
  group: g0
  runtime: 3h-5h
  start: 0
  time_limit: 7h
  user: u0
- count: 26
  cpus: 16
  group: g1
  runtime: 3h-5h
  start: 3h
  time_limit: 7h
  user: u0
- count: 32
  cpus: 12
  group: g1
  runtime: 3h-5h
  start: 1h
  time_limit: 7h
  user: u1
- count: 81
  cpus: 4
  group: g1
  runtime: 3h-5h
  start: 1h
  time_limit: 7h
  user: u2
- count: 9
  cpus: 32
  group: g2
  runtime: 4h-12h
  start: 0
  time_limit: 14h
  user: u0
- count: 54
  cpus: 2
  group: g2
  runtime: 2h-6h
  start: 0
  time_limit: 8h
  user: u1
- count: 154
  cpus: 6
  group: g3
  runtime: 2h-6h
  start: 2h
  time_limit: 8h
  user: u0
window:
- 12
- 60
