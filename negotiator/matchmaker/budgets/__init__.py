"""Bounds on the work that costly expressions can cause, charged to whoever wrote them."""
