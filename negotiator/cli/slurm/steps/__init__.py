"""What `srun` does inside a job: it starts tasks, all on this machine, and needs no service.

`plan.py` works out what each task gets, `holdings.py` keeps a job's steps off each other's cores
and GPUs, and `tasks.py` runs them, with `streams.py` for their files and `pmi.py` for MPI.
"""
