"""Moving the pool of one machine to HTCondor: its configuration, and its accounts."""
