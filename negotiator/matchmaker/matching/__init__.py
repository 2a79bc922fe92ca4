"""Which slot a job gets: the rule for one job and one slot, and the search for the best."""
