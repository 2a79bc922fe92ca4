"""Slurm's commands: a module for each, whose `run` takes its words and a `Pool`.

Tools poll them, so each imports only what it needs. `reports.slurm` has what they print, and
`pool.py` is where the ads come from.
"""
