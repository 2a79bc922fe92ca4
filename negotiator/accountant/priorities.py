"""Priority factors and effective priorities. Lower is better."""

from collections.abc import Iterable
from dataclasses import replace
from math import sqrt

from negotiator.accountant.ledger import WORST_PRIORITY, Account, Ledger
from negotiator.groups.tree import GroupTree
from negotiator.model.jobs import NICE_GROUP
from negotiator.policy.policy import Policy

_NEW_ACCOUNT = Account()
#: A priority below this is damaged, and would take every share.
_LEAST = 1 / WORST_PRIORITY


def configured_factor(submitter: str, policy: Policy, tree: GroupTree) -> float:
    """Return the first that applies: the nice users', the group's, the remote or the default."""
    if submitter.startswith(NICE_GROUP):
        chosen = policy.nice_user_factor
    elif group_factor := tree.group_of(submitter).policy.priority_factor:
        chosen = group_factor
    elif policy.local_domain and submitter.partition("@")[2] != policy.local_domain:
        chosen = policy.remote_factor
    else:
        chosen = policy.default_factor
    return max(1.0, chosen)


def factor(submitter: str, ledger: Ledger, policy: Policy, tree: GroupTree) -> float:
    """Return the factor that was set for the account, or else the worst that applies to it.

    So a factor that holds a user back follows it to its other accounts, and a favour does not.
    """
    account = ledger.submitters.get(submitter, _NEW_ACCOUNT)
    stored = account.factor or (None if policy.rules.live_factors else account.first_factor)
    own = max(1.0, stored) if stored else configured_factor(submitter, policy, tree)
    if policy.caps_by_user and not account.factor:
        for name in tree.inherits_from(submitter):
            if (other := ledger.submitters.get(name)) and other.factor:
                own = max(own, other.factor)
    return own


def effective_priority(submitter: str, ledger: Ledger, policy: Policy, tree: GroupTree) -> float:
    """Return the real priority times the factor. One out of range counts as the worst."""
    real = ledger.submitters.get(submitter, _NEW_ACCOUNT).real_priority
    priority = real * factor(submitter, ledger, policy, tree)
    return priority if _LEAST < priority < WORST_PRIORITY else WORST_PRIORITY


def enrol(ledger: Ledger, submitters: Iterable[str], policy: Policy, tree: GroupTree) -> Ledger:
    """Give each submitter an account that notes the factor it was first seen with."""
    accounts = {}
    for name in submitters:
        account = ledger.submitters.get(name, _NEW_ACCOUNT)
        if account.first_factor is None:
            accounts[name] = account._replace(first_factor=configured_factor(name, policy, tree))
    return replace(ledger, submitters={**ledger.submitters, **accounts}) if accounts else ledger


def steady_share(factor: float) -> float:
    """Return a user's part of a pie under steady demand, relative to the other users' parts.

    A share goes as 1 / (factor * real priority), and the real priority converges on the usage.
    So usage goes as 1 / sqrt(factor): four times the factor gets half as much.
    """
    return 1 / sqrt(factor)
