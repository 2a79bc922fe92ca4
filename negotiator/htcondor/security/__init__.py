"""HTCondor's security layer, as client and as server.

A connection opens with a handshake that makes a new session (ECDH, then one method of
authentication) or resumes one. Whatever follows is under AES-GCM, even where the pool would settle
for less.
"""
