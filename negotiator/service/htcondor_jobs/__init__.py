"""The commands on jobs in an HTCondor pool, which hand over to HTCondor's own tools."""
