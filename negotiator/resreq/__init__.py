"""Resource requests as LSF and PBS write them: text in, the layouts of a job out."""

from negotiator.resreq.names import request_names
from negotiator.resreq.words import Written

__all__ = ["Written", "request_names"]
