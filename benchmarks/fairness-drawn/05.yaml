pool:
  hosts:
  - cpus: 16
    memory: 256GB
    name: n[1-8]
seed: 5
streams:
- count: 280
  cpus: 1
  runtime: 4h-12h
  start: 0
  user: u0
- count: 136
  cpus: 4
  runtime: 3h-5h
  start: 0
  user: u1
- count: 178
  cpus: 3
  runtime: 2h-6h
  start: 2h
  user: u2
- count: 40
  cpus: 16
  runtime: 2h-6h
  start: 3h
  user: u3
- count: 40
  cpus: 16
  runtime: 2h-6h
  start: 1h
  user: u4
- count: 520
  cpus: 1
  runtime: 3h-5h
  start: 1h
  user: u5
- count: 30
  cpus: 12
  runtime: 4h-12h
  start: 1h
  user: u6
- count: 50
  cpus: 12
  runtime: 2h-6h
  start: 0
  user: u7
window:
- 12
- 96
