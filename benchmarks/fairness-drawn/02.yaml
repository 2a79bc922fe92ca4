pool:
  groups:
    g0:
      accept_surplus: true
      quota: 50%
    g1:
      accept_surplus: true
      quota: 50%
  hosts:
  - cpus: 16
    memory: 256GB
    name: n[1-4]
seed: 2
streams:
- count: 372
  cpus: 1
  group: g0
  runtime: 4h-12h
  start: 0
  user: u0
- count: 63
  cpus: 12
  group: g1
  runtime: 3h-5h
  start: 2h
  user: u0
window:
- 12
- 60
