"""Time one cycle of the real `condor_negotiator`: `python -m tools.time_htcondor --help`."""
