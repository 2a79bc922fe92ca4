"""HTCondor's protocol and file formats: talking to a collector, a schedd and a master."""
