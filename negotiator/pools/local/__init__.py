"""The pool of one machine: a queue on disk, and real processes.

    admission ──> queue <── lifecycle        what may enter; the jobs; how each changes
                    │
                   pool ──> runner ──> launcher ──> supervisor ──> the job's processes

Every change to a job is written to the store before it is made in memory or acted on, so a crash or
a full disk leaves the two in step. A supervisor outlives the service; `runfiles` says how they meet
again.
"""
