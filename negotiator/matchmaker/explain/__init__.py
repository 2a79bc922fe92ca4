"""Why a job waits, worked out with the cycle's own checks."""
