"""Builders, stand-ins and fixtures that tests of several packages share."""

from pathlib import Path

#: The top of the repository.
ROOT = Path(__file__).parents[2]
