"""Whose turn it is: groups get allocations, and their submitters get shares of those."""
