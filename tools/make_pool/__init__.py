"""Write a synthetic pool for benchmarks: `python -m tools.make_pool --help`."""
