"""HTCondor's wire format: values make messages, and messages travel in packets.

Only `channel` touches a socket.
"""
