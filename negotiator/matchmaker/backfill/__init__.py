"""Reservations for blocked jobs, and which later jobs may start before them."""
