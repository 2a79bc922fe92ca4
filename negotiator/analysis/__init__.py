"""What is worked out about a pool for its reports: summaries, why, what if, and simulations."""
