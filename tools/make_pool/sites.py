"""The sites that machines belong to, each with its own system and START policies."""

from dataclasses import dataclass

from tools.draws import Draws

SYSTEMS = {("AlmaLinux", 9): 50, ("Rocky", 8): 22, ("CentOS", 7): 13, ("Ubuntu", 22): 15}

NOT_RETIRING = "(time() < GLIDEIN_ToRetire)"
PILOT_POLICIES = {
    NOT_RETIRING: 2,
    f"{NOT_RETIRING} && ifThenElse(isUndefined(TARGET.MaxWallTimeMins),true,"
    "time() + TARGET.MaxWallTimeMins * 60 < GLIDEIN_ToDie)": 3,
    f"{NOT_RETIRING} && (DESIRED_Sites =?= undefined || "
    "stringListMember(GLIDEIN_Site,DESIRED_Sites)) && (TARGET.ProjectName =!= undefined)": 3,
}
OWNED_POLICY = "stringListIMember(TARGET.AcctGroup,MY.OwnerGroups) || TARGET.MaxWallTimeMins <= 480"
GPU_POLICY = "TARGET.RequestGPUs > 0 || (TARGET.MaxWallTimeMins <= 120 && TARGET.RequestCpus == 1)"
LOCAL_POLICIES = {
    "true": 4,
    "(NODE_IS_HEALTHY =?= true) && (StartJobs =?= true)": 4,
    "KeyboardIdle > 15 * 60 && (LoadAvg - CondorLoadAvg <= 0.3 || "
    '(State != "Unclaimed" && State != "Owner"))': 1,
    OWNED_POLICY: 3,
    '!stringListMember(TARGET.Owner,"user3,user11,user42") && NODE_IS_HEALTHY': 2,
    r'regexp("^dept[0-3]\.",TARGET.AccountingGroup) =?= true': 1,
    "TARGET.RequestMemory <= TARGET.RequestCpus * 4096": 2,
    "TARGET.JobUniverse == 5 && TARGET.NumJobStarts < 3 && StartJobs": 2,
}


@dataclass(frozen=True)
class Site:
    """A site's usual operating system, its START expressions, and the groups that own it."""

    name: str
    system: tuple[str, int]
    pilot_policy: str
    local_policies: list[str]
    owners: list[str]


def draw_site(rng: Draws, number: int, groups: list[str]) -> Site:
    """Return a site that two of these groups own."""
    return Site(
        name=f"site{number}",
        system=rng.pick(SYSTEMS),
        pilot_policy=rng.pick(PILOT_POLICIES),
        local_policies=[rng.pick(LOCAL_POLICIES) for _ in range(3)],
        owners=rng.sample(groups, 2),
    )
