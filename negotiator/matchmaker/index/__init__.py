"""The slot index, which changes only speed: it answers as `Matcher.match` would for every slot.

slot_index      the one entry: put, remove and search

A small pool that has cycle after cycle looks its offers up:

classes         slots and jobs that matching cannot tell apart
match_cache     the matcher's answer for each pair of classes

Any other search works on columns, and evaluates each clause once for each distinct input:

tables          which table holds each slot, as slots come and go
free_slots, claimed_slots, partitionable_slots
                the tables: which rows a job may have, and at what cost
planner         the filters and ranking keys for a job
filters         tests of many rows, each clause put only to the rows that the others leave
clauses         the slots' own Requirements, split into clauses
bounds          clauses that compare an attribute of the slot with a number of the job
clause_results  clauses that tell few groups of rows apart
formulas        an expression's value for many rows at once
clause_cache    all those results, by the job's text that they read
ranking         the best rows first, with no more work than the offers drawn call for
table, bitsets  the columns themselves, and sets of rows as integers
"""
