"""Tests on a real HTCondor pool, with its own tools and real jobs. They need root."""
