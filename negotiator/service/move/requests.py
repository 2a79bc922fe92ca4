"""The schedd's settings that make a startd give a job just what the negotiator has counted.

A startd works a request out again when it is claimed, and lets `_condor_Request<name>` override it.
So each request becomes a number at submission, and its owner cannot change it or override it.
"""

from negotiator.config.configuration import Configuration

_MEMORY = "RequestMemory"

#: Only a transform can see a job's expressions, so it leaves its findings for the requirements.
_FIXED = """\
JOB_TRANSFORM_NAMES = $(JOB_TRANSFORM_NAMES) {request}
JOB_TRANSFORM_{request} @=end
  REQUIREMENTS !regexp("^[0-9]*$", unparse({request})) || unparse(_condor_{request}) != ""
  EVALSET Varying{request} regexp("[A-Za-z_]{{2}}", unparse({request}))
  EVALSET {request} {request}
  EVALSET Unfit{request} ({request} >= 0) =!= true || unparse(_condor_{request}) != ""
@end
SUBMIT_REQUIREMENT_NAMES = $(SUBMIT_REQUIREMENT_NAMES) {request} Varying{request}
SUBMIT_REQUIREMENT_{request} = Unfit{request} =!= true
SUBMIT_REQUIREMENT_{request}_REASON = \\
  "{request} must be a number of 0 or more whatever the slot, with no _condor_{request}"
SUBMIT_REQUIREMENT_Varying{request} = Varying{request} =!= true
SUBMIT_REQUIREMENT_Varying{request}_IS_WARNING = true
SUBMIT_REQUIREMENT_Varying{request}_REASON = \\
  strcat("this pool works out {request} only once, and it is ", {request})
"""


def request_settings(configuration: Configuration) -> str:
    """Return the settings for each resource that a quota or limit can count."""
    declared = [name for host in configuration.policy.hosts for name in host.resources]
    names = [*declared, *configuration.machine.resources, "Cpus", "Memory", "GPUs"]
    requests = sorted({name.lower(): f"Request{name}" for name in names}.values())
    # The schedd may still raise the memory of a job that has `retry_request_memory`.
    immutable = [each for each in requests if each != _MEMORY]
    immutable += [f"_condor_{each}" for each in requests]
    return (
        "".join(_FIXED.format(request=each) for each in requests)
        + f"IMMUTABLE_JOB_ATTRS = $(IMMUTABLE_JOB_ATTRS) {' '.join(immutable)}\n"
        + f"PROTECTED_JOB_ATTRS = $(PROTECTED_JOB_ATTRS) {_MEMORY}\n"
    )
