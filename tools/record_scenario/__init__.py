"""Record a cycle of the real `condor_negotiator`: `python -m tools.record_scenario --help`."""
