from datetime import datetime

import pytest

from negotiator.errors import NegotiatorError
from negotiator.submit.moments import lsf_moment, pbs_moment, slurm_moment

NOW = datetime(2030, 3, 10, 14, 30).timestamp()


@pytest.mark.parametrize(
    ("reader", "text", "meant"),
    [
        (slurm_moment, "now+1hour", "2030-03-10 15:30"),
        (slurm_moment, "now+120", "2030-03-10 14:32"),
        (slurm_moment, "16:00", "2030-03-10 16:00"),
        (slurm_moment, "noon", "2030-03-11 12:00"),
        (slurm_moment, "12am", "2030-03-11 00:00"),
        (slurm_moment, "4:15 PM", "2030-03-10 16:15"),
        (slurm_moment, "tomorrow", "2030-03-11 00:00"),
        (slurm_moment, "02/01", "2031-02-01 00:00"),
        (slurm_moment, "122430", "2030-12-24 00:00"),
        (slurm_moment, "2031-01-20T12:34:56", "2031-01-20 12:34:56"),
        (lsf_moment, "9:05", "2030-03-11 09:05"),
        (lsf_moment, "5:20:00", "2030-04-05 20:00"),
        (lsf_moment, "2:29:0:0", "2032-02-29 00:00"),
        (pbs_moment, "1600.30", "2030-03-10 16:00:30"),
        (pbs_moment, "111600", "2030-03-11 16:00"),
        (pbs_moment, "203112241600", "2031-12-24 16:00"),
    ],
)
def test_what_a_moment_leaves_out_makes_it_the_next_such(reader, text, meant):
    assert reader(text, NOW) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize("text", ["", "soon", "25:00", "02/30", "now+1fortnight", "16"])
def test_what_is_no_moment_is_refused(text):
    with pytest.raises(NegotiatorError):
        slurm_moment(text, NOW)
