"""Ads in, Slurm's text out. Nothing here knows which kind of pool the ads come from."""
