"""Tools for development: they make pools, and ask the real HTCondor about them."""
