import os

import pytest

from negotiator.errors import NegotiatorError
from negotiator.model.jobs import JobStatus, submitter_name
from negotiator.policy.policy import GroupPolicy, Policy
from negotiator.policy.site import Queue
from negotiator.pools.local.admission import Admission, Caller
from negotiator.submit.submission import Cluster

POLICY = Policy(
    groups=(GroupPolicy("open"), GroupPolicy("club", members=("bob",)), GroupPolicy("club.sub"))
)
ANN, BOB, ROOT = Caller(5001, 5001, "ann"), Caller(5002, 5002, "bob"), Caller(0, 0, "root")


@pytest.fixture(autouse=True)
def service_is_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)


def admit(caller, in_each_job=False, **texts):
    """The attributes go into the cluster's ad, or into its second job alone."""
    admission = Admission(caller, POLICY, "host", "x", now=100)
    cluster = Cluster(7, {}, [{}, texts]) if in_each_job else Cluster(7, texts, [{}, {}])
    return admission.jobs([cluster])[1], admission.warnings


@pytest.mark.parametrize(
    ("caller", "group", "account"),
    [
        (ANN, '"open.ann"', "open.ann@x"),
        (ANN, '"unknown.ann"', "ann@x"),
        (ANN, 'strcat("open.", Owner)', "open.ann@x"),
        (ANN, '"open.x1.ann"', "open.ann@x"),
        (ANN, '"OPEN.ann@x"', "open.ann@x"),
        (ANN, '"<none>.ann"', "ann@x"),
        (ANN, '"nice-userx.ann"', "ann@x"),
        (ANN, '"nice-user.nice-user.x1.ann"', "nice-user.ann@x"),
        (ANN, '"nice-user.open.x1.ann"', "nice-user.open.ann@x"),
        (BOB, '"bob"', "club.bob@x"),
        (BOB, '"nice-user.bob"', "nice-user.club.bob@x"),
        (ROOT, '"unknown.anyone"', "unknown.anyone@x"),
        (BOB, '"club.sub.bob"', "club.sub.bob@x"),
        (ROOT, '"club.bob"', "club.bob@x"),
        (ROOT, '"open.anyone"', "open.anyone@x"),
    ],
)
def test_accounts_that_may_be_charged(caller, group, account):
    job, _ = admit(caller, AccountingGroup=group)
    assert submitter_name(job.ad()) == account


@pytest.mark.parametrize("in_each_job", [False, True])
@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        ({"AccountingGroup": '"open.bob"'}, "only an administrator"),
        ({"accountinggroup": '"bob"'}, "only an administrator"),
        ({"ConcurrencyLimits": '"db, Array_6.at_most_2:2"'}, "of another array"),
        ({"AccountingGroup": '"open.ann@elsewhere"'}, "only an administrator"),
        ({"AccountingGroup": 'ProcId == 0 ? "open.ann" : "open.bob"'}, "only an administrator"),
        ({"AcctGroupUser": '"bob"'}, "only an administrator"),
        ({"AccountingGroup": '"open"'}, 'write "open.ann"'),
        ({"AccountingGroup": '"CLUB.sub.ann"'}, "ann is not a member of the group club"),
        ({"AccountingGroup": '"two\nlines.ann"'}, "cannot be an account"),
        ({"OWNER": '"bob"'}, "you are ann"),
        ({"User": '"bob@x"'}, "you are ann"),
        ({"JobStatus": "2"}, "idle .* or held"),
        ({"Rank": "1 +"}, "Rank: "),
        ({"A = 1\nOwner": '"bob"'}, "not the name of an attribute"),
        ({"JobUniverse": "9"}, "no grid universe"),
    ],
)
def test_what_a_user_is_refused(texts, cause, in_each_job):
    with pytest.raises(NegotiatorError, match=cause):
        admit(ANN, in_each_job, **texts)


def test_a_nice_flag_or_a_second_spelling_keeps_a_job_in_its_group():
    assert submitter_name(admit(BOB, NiceUser="true")[0].ad()) == "nice-user.club.bob@x"
    job, _ = admit(ANN, True, AccountingGroup='"ann"', ACCOUNTINGGROUP='"open.x.ann"')
    assert submitter_name(job.ad()) == "open.ann@x"


@pytest.mark.parametrize(
    ("account", "cause"),
    [
        ("other.bob", "there is no group other"),
        ("nice-user.other.bob", "there is no group other"),
        ("school.bob", "held to the quota or ceiling of the group school.b"),
        ("open.x1.bob", "open lists nobody"),
    ],
)
def test_a_member_has_no_way_round_its_group(account, cause):
    policy = Policy(
        groups=(
            GroupPolicy("open"),
            GroupPolicy("school"),
            GroupPolicy("school.b", members=("bob",)),
        )
    )
    cluster = Cluster(7, {"AccountingGroup": f'"{account}"'}, [{}])
    with pytest.raises(NegotiatorError, match=cause):
        Admission(BOB, policy, "host", "x", now=100).jobs([cluster])


def test_a_job_is_in_a_declared_queue_for_good():
    policy = Policy(queues=(Queue("normal", default=True), Queue("long")))

    def queue_of(text):
        [job] = Admission(ANN, policy, "host", "x", 100).jobs([Cluster(7, {"queue": text}, [{}])])
        return job._replace(own=job.own | {"NumJobStarts": "1"}).ad()["Queue"]

    assert queue_of("undefined") == queue_of("5") == "normal"
    assert queue_of('NumJobStarts == 0 ? "long" : "other"') == "long"
    with pytest.raises(NegotiatorError, match="there is no queue other"):
        queue_of('"other"')


def test_a_cluster_whose_expression_passes_a_limit_is_refused():
    with pytest.raises(NegotiatorError, match="JobPrio cannot be evaluated: references nest"):
        admit(ANN, JobPrio="eval(Again)", Again='"eval(Again)"')


def test_an_account_cannot_change_after_it_was_checked():
    job, _ = admit(ANN, AccountingGroup='NumJobStarts == 0 ? "open.ann" : "open.bob"')
    later = job._replace(own=job.own | {"NumJobStarts": "1"})
    assert submitter_name(later.ad()) == "open.ann@x"


@pytest.mark.parametrize("in_each_job", [False, True])
def test_the_services_own_attributes_are_not_the_users_to_set(in_each_job):
    job, warnings = admit(ANN, in_each_job, qdate="1", ExitCode="7", NumJobStarts="9", ProcId="5")
    ad = job.ad()
    assert (ad["QDate"], ad["NumJobStarts"], ad["ProcId"], ad["Owner"]) == (100, 0, 1, "ann")
    assert ad["GlobalJobId"] == "host#7.1#100"
    assert "ExitCode" not in ad
    assert sorted(warning.split()[0] for warning in warnings) == ["ExitCode", "NumJobStarts"]


def test_a_job_may_be_submitted_on_hold():
    job, _ = admit(ANN, True, JobStatus="5")
    assert (job.status, job.ad()["HoldReasonCode"]) == (JobStatus.HELD, 15)


def test_a_service_that_is_not_root_runs_only_its_own_users_jobs(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: ANN.uid)
    assert admit(ANN)[0].cluster.uid == ANN.uid
    with pytest.raises(NegotiatorError, match="only its own user's jobs"):
        admit(ROOT)
