"""Slot ads that stay text, each attribute until its name is asked for.

A cycle reads about a fifth of a slot's attributes, and making objects of the rest would take
longer than the cycle does.

lines   checks the form of all lines at once, and finds those of a name
sheet   reads the names that are asked for into the ads
needs   the names that a cycle must have asked for
"""
