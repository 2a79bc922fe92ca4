"""A pool in virtual time. Every decision in it is the real cycle's."""
