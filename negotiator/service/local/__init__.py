"""The server of one machine, its control socket, and its clients."""
