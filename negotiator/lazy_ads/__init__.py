"""Slot ads that stay text, each attribute until its name is loaded.

A cycle reads about a fifth of a slot's attributes, and making objects of the rest would take
longer than the cycle does.

lines       checks the form of all lines at once, and finds those of a name
ads         loads attributes into the ads, name by name
kept        the names and attributes of ads that outlive the text they came in
projection  the names that must be loaded before a cycle
"""
