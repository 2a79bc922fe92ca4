import pytest

from tests.support.local_pools import PATIENCE
from tests.support.slurm_commands import reaches

pytestmark = pytest.mark.more_tools


@pytest.mark.parametrize("launcher", ["SingleNodeLauncher", "SrunLauncher"])
def test_apps_run_in_a_block_that_is_cancelled_at_the_end(launcher):
    import parsl

    @parsl.python_app
    def divide(by):
        import os

        return int(os.environ["SLURM_JOB_ID"]) / by

    provider = parsl.providers.SlurmProvider(launcher=getattr(parsl.launchers, launcher)())
    executor = parsl.HighThroughputExecutor(
        address="127.0.0.1", max_workers_per_node=1, provider=provider
    )
    with parsl.load(parsl.Config(executors=[executor], usage_tracking=0, strategy_period=1)):
        assert divide(2).result(timeout=PATIENCE) == 0.5
        with pytest.raises(ZeroDivisionError):
            divide(0).result(timeout=PATIENCE)
    reaches(1, "CANCELLED")


def test_the_provider_sees_blocks_succeed_fail_time_out_and_be_cancelled(pool):
    from parsl.launchers import SimpleLauncher
    from parsl.providers import SlurmProvider

    provider = SlurmProvider(
        exclusive=False, launcher=SimpleLauncher(), scheduler_options="#SBATCH --time=0:05"
    )
    provider.script_dir = str(pool.folder)
    blocks = [provider.submit(line, 1) for line in ("true", "false", "sleep 1d", "sleep 1d")]
    assert provider.cancel(blocks[3:]) == [True]
    pool.finish()  # Parsl takes a block that had ended at an earlier look for a completed one.
    states = [status.state.name for status in provider.status(blocks[:3])]
    assert states == ["COMPLETED", "FAILED", "TIMEOUT"]
    reaches(blocks[3], "CANCELLED")
