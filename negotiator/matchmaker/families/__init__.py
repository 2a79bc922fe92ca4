"""Families of jobs, which change only speed: what one search says of other jobs' searches.

proofs          which jobs differ only in sizes that the expressions merely bound
slot_uses       the slots' part in those proofs
membership      the families of one cycle's jobs, where finding them pays
rejected_sizes  the searches that have failed, and so the larger jobs that need none
least_jobs      the same for a whole queue at once
ample_room      room that there is for a larger job, and so for this one
holes           jobs that are too large for what any host has left
no_takers       jobs that no slot would have, whatever their own Requirements

After a match, `Search.match_larger` serves a larger job of the family from the same list.
"""
