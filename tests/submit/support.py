from negotiator.config.load import load_config
from negotiator.submit.command_line import from_script
from negotiator.submit.context import SubmitContext
from negotiator.submit.options import JobOptions
from negotiator.submit.site import Site
from negotiator.submit.submit_file import from_submit_file

SLEEP = "executable = /bin/sleep\n"


def context_in(folder, pool_yaml=None, **environ):
    environ = {"PATH": "/usr/bin:/bin", **environ}
    if pool_yaml is None:
        return SubmitContext("bin", folder, environ)
    (folder / "pool.yaml").write_text(pool_yaml)
    policy = load_config(folder / "pool.yaml", environ={}).policy
    return SubmitContext("bin", folder, environ, Site.of(policy))


def submitted(text, folder, **environ):
    return from_submit_file(text, "job.sub", context_in(folder, **environ))


def jobs_of(submission):
    return [
        job
        for cluster in submission.clusters
        for job in cluster.as_queued(SubmitContext("bin"), "example")
    ]


def texts_of(job):
    return {key: attribute.text for key, attribute in job.attributes.items()}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    path.chmod(0o755)
    return path


def scripted(lines, folder, pool_yaml=None, flags=None, given=None, **environ):
    """Return the jobs of a bash script with these lines, and the warnings as one text."""
    context = context_in(folder, pool_yaml, **environ)
    text = f"#!/bin/bash\n{lines}\ntrue\n"
    submission = from_script(text, None, [], context, flags or JobOptions(), given)
    return jobs_of(submission), "\n".join(submission.warnings)


def picked(job, expected):
    return {name: job.eval(name) if name in job else None for name in expected}
