"""A real HTCondor pool, in which we take the place of `condor_negotiator`.

`pool` is the daemon's side: it reads the pool and delivers matches. `source` only reads, for
`--pool`. Both build their snapshot with `snapshot`. The protocol is in `negotiator.htcondor`.
"""
