"""Placing chunks on nodes. It sees only numbers, and no ads."""
