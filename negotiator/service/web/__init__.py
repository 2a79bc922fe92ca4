"""The live page, metrics and health check that any loop can serve over HTTP."""
