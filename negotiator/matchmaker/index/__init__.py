"""The market that matches on columns: each clause is judged once per distinct input, not per slot.

market     slots are sorted into sections, and a search merges what the sections find
sections   free, occupied and carved slots: which rows a request may have, and on what terms
plans      the tests and ranking keys for a request, remembered by the job's text that they read
sieves     tests of many rows, each clause put only to the rows that the others leave
clauses    the slots' own Requirements, split into clauses
bounds     clauses that compare an attribute of the slot with a number of the job
verdicts   clauses that tell few kinds of row apart
formulas   an expression's value for many rows at once
lots       the best of some rows first, with no more work than the offers drawn call for
table      the columns themselves
bitsets    sets of rows as integers
"""
