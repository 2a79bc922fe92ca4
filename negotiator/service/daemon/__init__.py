"""`negotiator-daemon`, which takes the place of `condor_negotiator` in an HTCondor pool."""
