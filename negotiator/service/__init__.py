"""The one long-running loop, and around it the service of one machine and the HTCondor daemon."""
