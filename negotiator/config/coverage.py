"""Which of a site's settings have no effect here, and which look like misspellings.

The patterns are compiled when first used, since most commands need none of them.
"""

import re
from collections.abc import Iterator
from itertools import islice

from negotiator.config import daemon_core_knobs, policy_knobs
from negotiator.config.group_knobs import GROUP_KNOB_PREFIXES
from negotiator.config.job_limit_reader import JOB_LIMIT_KNOBS
from negotiator.config.knobs import Knobs
from negotiator.config.schedd_knobs import MAX_JOBS_RUNNING, PERIODIC_ACTIONS, QUEUE_CAPS

#: Every knob that HTCondor's negotiator reads and we do not, under the reason.
_NOT_ACTED_ON = {
    "job priorities order each schedd's jobs, and never those of two schedds": (
        "USE_GLOBAL_JOB_PRIOS"
    ),
    "a job's Rank always counts, and the best slot is always the one offered": (
        "NEGOTIATOR_IGNORE_JOB_RANKS NEGOTIATOR_DEPTH_FIRST"
    ),
    "the newest ad of a slot is always used": "STARTD_AD_REEVAL_EXPR",
    "slot ads are not given the priorities of their neighbours' users": (
        "NEGOTIATOR_CROSS_SLOT_PRIOS STARTD_RESOURCE_PREFIX"
    ),
    "the significant attributes are those that the expressions refer to": (
        "STARTD_JOB_ATTRS STARTD_JOB_EXPRS SYSTEM_STARTD_JOB_ATTRS "
        "REMOVE_SIGNIFICANT_ATTRIBUTES REMOVE_SIGNIFICANT_ATTRIBUTES_REGEX"
    ),
    "the configuration is read again only on a reconfig": "NEGOTIATOR_READ_CONFIG_BEFORE_CYCLE",
    "the ads are sent after every cycle, whatever it says": "NEGOTIATOR_UPDATE_AFTER_CYCLE",
    "matching runs in one thread": "NEGOTIATOR_NUM_THREADS",
    "all requests are fetched, with their counts, before matching begins": (
        "USE_RESOURCE_REQUEST_COUNTS NEGOTIATOR_PREFETCH_REQUESTS "
        "NEGOTIATOR_PREFETCH_REQUESTS_MAX_TIME"
    ),
    "there is no cache of connections to size": "NEGOTIATOR_SOCKET_CACHE_SIZE",
    "only the schedd is told of a match": (
        "NEGOTIATOR_INFORM_STARTD NEGOTIATOR_USE_NONBLOCKING_STARTD_CONTACT"
    ),
    "the store keeps no log to compact": "MAX_ACCOUNTANT_DATABASE_SIZE",
    "our submit charges a nice job to nice-user": "NICE_USER_ACCOUNTING_GROUP_NAME",
    "it is an aid to HTCondor's own tests": "INSERT_NEGOTIATOR_CYCLE_TEST_DURATION NEG_SLEEP",
}


def _by_knob(table: dict[str, str]) -> dict[str, str]:
    return {knob: reason for reason, knobs in table.items() for knob in knobs.split()}


NOT_ACTED_ON = _by_knob(_NOT_ACTED_ON | daemon_core_knobs.LACKING | daemon_core_knobs.HARMLESS)
#: Those of them with which a pool is not safe to switch, unless they are false.
RELIED_ON = (
    *"""
    USE_GLOBAL_JOB_PRIOS NEGOTIATOR_CROSS_SLOT_PRIOS NEGOTIATOR_IGNORE_JOB_RANKS
    NEGOTIATOR_DEPTH_FIRST STARTD_AD_REEVAL_EXPR NEGOTIATOR_READ_CONFIG_BEFORE_CYCLE
    """.split(),  # noqa: SIM905
    *_by_knob(daemon_core_knobs.LACKING),
)

#: What other daemons read, and someone who sets up a pool on one machine might expect to work.
_OF_OTHER_DAEMONS = (
    (
        r"NUM_SLOTS(_TYPE_\d+)?|SLOT_TYPE_\d+(_PARTITIONABLE)?",
        "a pool on this machine offers one partitionable slot",
    ),
    (
        r"PREEMPT|SUSPEND|CONTINUE|KILL|IS_OWNER|WANT_(SUSPEND|VACATE|HOLD\w*)|CLAIM_WORKLIFE"
        r"|MAXJOBRETIREMENTTIME|MACHINEMAXVACATETIME|RESERVED_(MEMORY|DISK|SWAP)|MAX_NUM_CPUS"
        r"|MODIFY_REQUEST_EXPR_\w+|COUNT_HYPERTHREAD_CPUS|EXECUTE|STARTD_(CRON|ENFORCE)_\w+",
        "only HTCondor's startd acts on it",
    ),
    (
        r"ENABLE_CLAIMABLE_PARTITIONABLE_SLOTS",
        "only HTCondor's startd and schedd act on it",
    ),
    (
        r"USER_JOB_WRAPPER|JOB_RENICE_INCREMENT|MOUNT_UNDER_SCRATCH|BASE_CGROUP|CGROUP_\w+"
        r"|STARTER_(JOB_\w+|RLIMIT_AS|HIDE_GPU_DEVICES|NUM_THREADS_ENV_VARS)|SINGULARITY_\w+"
        r"|ENFORCE_CPU_AFFINITY|SLOT\d+_CPU_AFFINITY|JOB_INHERITS_STARTER_ENVIRONMENT",
        "only HTCondor's starter acts on it",
    ),
    (
        r"SUBMIT_(ATTRS|EXPRS|REQUIREMENT_\w+|ALLOW_GETENV|MAX_PROCS_IN_CLUSTER|DEFAULT_\w+)"
        r"|APPEND_(RANK|REQ)\w*|DEFAULT_(RANK\w*|UNIVERSE|JOB_MAX_RETRIES)|JOB_TRANSFORM_\w+"
        r"|JOB_DEFAULT_(?!REQUESTMEMORY)\w+|JOB_START_(COUNT|DELAY)|CURB_MATCHMAKING"
        r"|SYSTEM_(ON_EXIT_\w+|MAX_RELEASES|JOB_\w+)|\w*(IMMUTABLE|PROTECTED)_JOB_ATTRS"
        r"|MAX_(RUNNING_SCHEDULER_JOBS_PER_OWNER|JOBS_\w+|TRANSFER_(IN|OUT)PUT_MB)"
        r"|START_(LOCAL|SCHEDULER|VANILLA)_UNIVERSE|QUEUE_(SUPER_USERS|ALL_USERS_TRUSTED)",
        "only HTCondor's schedd or condor_submit acts on it",
    ),
    (r"JOB_DEFAULT_REQUESTMEMORY", "on one machine, set DEFAULT_JOB_MEMORY"),
    (r"SYSTEM_PERIODIC_\w+", "no periodic expression that is in force goes with it"),
    (r"MACHINE_RESOURCE_INVENTORY_\w+", "no discovery program is run"),
)

ACTED_ON = frozenset(
    {
        *policy_knobs.FLAGS,
        *policy_knobs.REALS,
        *policy_knobs.INTEGERS,
        *policy_knobs.EXPRESSIONS,
        *JOB_LIMIT_KNOBS.values(),
        *(f"SYSTEM_PERIODIC_{action}" for action in PERIODIC_ACTIONS),
        *(MAX_JOBS_RUNNING, *QUEUE_CAPS),
        *"""
        GROUP_NAMES NEGOTIATOR_RULES ACCOUNTANT_LOCAL_DOMAIN NEGOTIATOR_INTERVAL
        NEGOTIATOR_MIN_INTERVAL NEGOTIATOR_CYCLE_DELAY NEGOTIATOR_UPDATE_INTERVAL
        NEGOTIATOR_MATCH_EXPRS NEGOTIATOR_HTTP_ADDRESS PERIODIC_EXPR_INTERVAL MAX_HISTORY_JOBS
        KILLING_TIMEOUT UID_DOMAIN NUM_CPUS MEMORY DISK START RANK STARTD_ATTRS
        NEGOTIATOR_TIMEOUT NEGOTIATOR_ADVERTISE_ACCOUNTING
        NEGOTIATOR_RESOURCE_REQUEST_LIST_SIZE NEGOTIATOR_BOUND_LEFTOVERS NEGOTIATOR_NAME
        COLLECTOR_HOST_FOR_NEGOTIATOR ACCOUNTANT_DATABASE_FILE SPOOL NEGOTIATOR_STATE_DIR
        NEGOTIATOR_ADDRESS_FILE NEGOTIATOR_RESERVATIONS SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION
        NEGOTIATOR_CLASSAD_USER_MAP_NAMES ENABLE_PERSISTENT_CONFIG ENABLE_RUNTIME_CONFIG
        NEGOTIATOR_MAX_TIME_PER_CYCLE NEGOTIATOR_MAX_TIME_PER_SUBMITTER
        NEGOTIATOR_MAX_TIME_PER_SCHEDD NEGOTIATOR_MAX_TIME_PER_PIESPIN
        NEGOTIATOR_PREFETCH_REQUESTS_TIMEOUT
        PERSISTENT_CONFIG_DIR NEGOTIATOR_RETIRE_CLAIMS
        NEGOTIATOR_POOL_FILE ASSIGN_CPU_AFFINITY
        """.split(),  # noqa: SIM905
    }
)

#: The further knobs that only the daemon acts on, and those whose names the site makes up.
_ALSO_ACTED_ON = r"""(?xi)
    (ALLOW|DENY|SETTABLE_ATTRS)_(READ|WRITE|NEGOTIATOR|ADMINISTRATOR|CONFIG|DAEMON|CLIENT|DEFAULT
        |ADVERTISE_\w+)(_NEGOTIATOR)?
    | SEC_\w+_AUTHENTICATION(_METHODS)?(_NEGOTIATOR)? | SEC_USE_FAMILY_SESSION | CONDOR_IDS
    | GROUP_.+ | .+_LIMIT | CLASSAD_USER_MAP(FILE|DATA|_PREFIX)_.+
    | (REQUIRE_)?LOCAL_CONFIG_\w+ | AUTO_USE_\w+ | NEGOTIATOR_CONFIG
    | CONDOR_HOST | NETWORK_(HOSTNAME|INTERFACE) | DEFAULT_DOMAIN_NAME | BIND_ALL_INTERFACES
    | HOST_ALIAS | (NEGOTIATOR_)?NOT_RESPONDING_TIMEOUT | (NEGOTIATOR_)?LOG | MAX_DEFAULT_LOG
    | (MAX_(NUM_)?)?NEGOTIATOR_((MATCH|ACCOUNTANT|COMMAND|SECURITY|FULLDEBUG)_)?LOG
    | TRUNC_NEGOTIATOR_(\w+_)?LOG_ON_OPEN | (ALL|DEFAULT|NEGOTIATOR)_DEBUG | DEBUG_TIME_FORMAT
    | COLLECTOR_(HOST|PORT) | ENABLE_IPV[46] | PREFER_(OUTBOUND_)?IPV4 | PRIVATE_NETWORK_NAME
    | IGNORE_TARGET_PROTOCOL_PREFERENCE | NO_DNS | TRUST_DOMAIN | LEGACY_ALLOW_SEMANTICS
    | FS_(LOCAL_DIR|ROOT_TO_CONDOR) | SEC_PASSWORD_(FILE|DIRECTORY) | SEC_(SYSTEM_)?KNOWN_HOSTS
    | SEC_TOKEN_((SYSTEM_)?DIRECTORY|MAX_AGE|POOL_SIGNING_KEY_FILE|(REVOCATION|BLACKLIST)_EXPR)
    | AUTH_SSL_(CLIENT|SERVER)_((CA|CERT|KEY)FILE|CADIR|USE_DEFAULT_CAS) | SSL_SKIP_HOST_CHECK
    | AUTH_SSL_REQUIRE_CLIENT_(CERTIFICATE|MAPPING) | CERTIFICATE_MAPFILE(_ASSUME_HASH_KEYS)?
    | REPLICATION_LIST | STATISTICS_WINDOW_SECONDS | CONCURRENCY_LIMIT_DEFAULT_.+
    | LOGS_USE_TIMESTAMP | LOG_TO_SYSLOG | (\w+_)?NEGOTIATOR_(ATTRS|EXPRS)
    """

#: How alike a name and a knob must be for the one to be taken as a misspelling of the other.
_SIMILARITY = 0.9
_MOST_COMPARED = 5000
_LONGEST_MISSPELT_PREFIX = 2 * max(map(len, GROUP_KNOB_PREFIXES))
#: Other daemons' knobs that are that much like ours.
_LOOKALIKES = ("STARTD", "STARTER_ATTRS", "SYSTEM_STARTD_ATTRS", "NEGOTIATOR_STATE_FILE")


def is_acted_on(knob: str) -> bool:
    """Return whether the daemon acts on a knob."""
    return knob.upper() in ACTED_ON or re.fullmatch(_ALSO_ACTED_ON, knob) is not None


def is_accounted_for(knob: str) -> bool:
    """Return whether we act on a knob, say that we do not, or know that nothing depends on it."""
    is_named = knob.upper() in NOT_ACTED_ON
    return is_named or is_acted_on(knob) or daemon_core_knobs.is_of_no_consequence(knob)


def ignored_settings(knobs: Knobs) -> dict[str, str]:
    """Return why each setting that one might expect to count does not."""
    ignored = {}
    for name in knobs.names():
        if reason := NOT_ACTED_ON.get(name.upper()) or _why_unread(name, knobs):
            ignored[name] = reason
    return ignored


def _why_unread(name: str, knobs: Knobs) -> str | None:
    """Say why nothing reads a setting, unless it is a part of HTCondor that nobody misses here."""
    if name in knobs.consulted or name.upper() in ACTED_ON:
        return None
    for shape, reason in _OF_OTHER_DAEMONS:
        if re.fullmatch(shape, name.upper()):
            return reason
    # No other daemon reads a `pool.yaml`.
    is_ours = (place := knobs.location(name)) and place.source.lower().endswith((".yaml", ".yml"))
    is_used = is_accounted_for(name) or (is_ours and knobs.is_mentioned(name))
    return "nothing reads it" if is_ours and not is_used else None


def misspellings(knobs: Knobs) -> Iterator[tuple[str, str]]:
    """Yield each name that nothing reads, with the knob that it very nearly is."""
    known = ACTED_ON | _by_knob(_NOT_ACTED_ON).keys()
    prefixes = (*GROUP_KNOB_PREFIXES, policy_knobs.SET_LIMIT_PREFIX)
    groups = {group.upper(): group for group in knobs.words("GROUP_NAMES")}
    unread = (name for name in knobs.names() if name not in knobs.consulted)
    for name in islice(unread, _MOST_COMPARED):
        upper = name.upper()
        if upper in known or upper in _LOOKALIKES or upper.startswith(prefixes):
            continue
        candidates = [knob for knob in known if knob[:2] == upper[:2]]
        if upper.startswith("GR"):
            endings = {upper[start:] for start in range(_LONGEST_MISSPELT_PREFIX)} & groups.keys()
            candidates += [p + groups[ending] for p in GROUP_KNOB_PREFIXES for ending in endings]
        if candidates:
            from difflib import get_close_matches

            spellings = {candidate.upper(): candidate for candidate in candidates}
            for close in get_close_matches(upper, spellings, n=1, cutoff=_SIMILARITY):
                if not knobs.is_mentioned(name):
                    yield name, spellings[close]
