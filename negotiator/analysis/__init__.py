"""Questions that are answered by running cycles: what if, why, and how a workload would fare."""
