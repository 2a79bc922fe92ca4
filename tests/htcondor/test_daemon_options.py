"""DaemonCore's options, in the spellings that a site's NEGOTIATOR_ARGS may have."""

import pytest

from negotiator.errors import NegotiatorError
from negotiator.htcondor.daemon_options import spelt_out


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("-f -t -p 9614", "-foreground -terminal -port 9614"),
        ("-pid a -local-name b -l c", "-pidfile a -local-name b -log c"),
        ("-n -t -sock -d", "-name -t -sock -d"),
    ],
)
def test_an_option_is_known_by_how_it_begins(written, meant):
    assert spelt_out(written.split()) == meant.split()


@pytest.mark.parametrize(
    ("written", "cause"),
    [("-pidfile", "needs a value"), ("-d", "not supported"), ("-x", "not an option")],
)
def test_what_cannot_be_done_is_refused(written, cause):
    with pytest.raises(NegotiatorError, match=cause):
        spelt_out([written])
