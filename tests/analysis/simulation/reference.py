"""First-come scheduling of like cores, with or without EASY backfill, as the textbooks have it."""


def schedule(jobs, cores, *, easy):
    """Return each job's start. Without `easy`, a job that does not fit is passed over."""
    starts, waiting, running = {}, [], []
    to_come = list(range(len(jobs)))
    while to_come or waiting:
        arrivals = [jobs[n].submit for n in to_come[:1]]
        now = min(arrivals + [starts[n] + jobs[n].runtime for n in running])
        running = [n for n in running if starts[n] + jobs[n].runtime > now]
        while to_come and jobs[to_come[0]].submit <= now:
            waiting.append(to_come.pop(0))
        free, shadow, spare = cores - sum(jobs[n].cores for n in running), None, 0
        for number in list(waiting):
            job = jobs[number]
            if job.cores > free:
                if easy and shadow is None:
                    ends = [(starts[n] + jobs[n].asked, jobs[n].cores) for n in running]
                    shadow, spare = _reservation(job.cores, free, ends)
                continue
            if shadow is not None and now + job.asked > shadow:
                if job.cores > spare:
                    continue
                spare -= job.cores
            starts[number], free = now, free - job.cores
            waiting.remove(number)
            running.append(number)
    return [starts[number] for number in range(len(jobs))]


def _reservation(wanted, free, ends):
    """Return when so many cores will be free, and how many more there will be then."""
    for moment in sorted(end for end, _ in ends):
        if (spare := free + sum(cores for end, cores in ends if end <= moment) - wanted) >= 0:
            return moment, spare
    raise AssertionError("the job is wider than the machine")
