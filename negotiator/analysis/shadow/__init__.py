"""Comparing each cycle of HTCondor's negotiator with ours.

opening         the negotiator to watch, and the configuration to compare it by
ad_versions     which version of each slot and submitter ad the cycle may have seen
in_flight       the matches of earlier cycles that were still on their way
job_versions    which jobs the schedds may have offered it
choices         the combinations of such versions
states          those put together, as whole states that fit the negotiator's accounts
ties            other ways in which ties may have fallen
kinds           whether the kinds of job that started are those that we matched
results         what comes of a comparison
verdict         our cycle on each state, against what the negotiator did
totals          the sums over a run
"""
