"""What a cycle costs the service when nothing can start, and whether its memory stays flat."""

import argparse

from benchmarks.local import CORES, our_pool

ROUNDS = 5


def main() -> None:
    """Fill a pool, queue a backlog, and print CPU time and memory as the cycles go by."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=1000)
    parser.add_argument("--backlog", type=int, default=100_000)
    parser.add_argument("--requests", type=int, default=100, help="kinds of job in the backlog")
    sizes = parser.parse_args()
    sleep = "executable = /bin/sleep\narguments = 1d\n"
    kinds = "".join(
        f"request_memory = {100 + n}\nqueue {sizes.backlog // sizes.requests}\n"
        for n in range(sizes.requests)
    )
    with our_pool() as pool:
        pool.run("submit", stdin=f"{sleep}queue {CORES}\n{kinds}")
        pool.run("reschedule")
        print("| Cycles | CPU ms each | MiB |\n|---|---|---|")
        service, each = pool.queue_process(), sizes.cycles // ROUNDS
        with pool.connect() as client:
            for done in range(each, sizes.cycles + 1, each):
                before = sum(service.cpu_times()[:2])
                if any(client.reschedule() for _ in range(each)):
                    parser.exit(1, "a job started, so the pool was not full\n")
                spent = (sum(service.cpu_times()[:2]) - before) / each
                print(f"| {done} | {spent * 1000:.1f} | {service.memory_info().rss / 2**20:.1f} |")


if __name__ == "__main__":
    main()
