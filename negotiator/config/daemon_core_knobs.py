"""The knobs that HTCondor's negotiator reads as any daemon does, or through the ClassAd library.

Those that we act on are in none of these tables.
"""

import re

#: With these set, or true, HTCondor's negotiator does something that we do not.
LACKING = {
    "functions from a site's libraries give `error`": (
        "CLASSAD_USER_LIBS CLASSAD_USER_PYTHON_MODULES"
    ),
    "an unscoped name is always sought in the other ad too": "STRICT_CLASSAD_EVALUATION",
    "userHome() gives its default": "CLASSAD_ENABLE_USER_HOME",
    "no plugin is loaded": "PLUGINS PLUGIN_DIR NEGOTIATOR_PLUGINS",
    "the daemon never shuts itself down": "DAEMON_SHUTDOWN DAEMON_SHUTDOWN_FAST",
    "the cryptography is not held to FIPS mode": "FIPS",
    "there is no second command port for administrators": (
        "USE_SUPER_PORT NEGOTIATOR_SUPER_ADDRESS_FILE"
    ),
    "the daemon's ads are written to no file": (
        "NEGOTIATOR_DAEMON_AD_FILE NEGOTIATOR_DAEMON_HISTORY"
    ),
    "a new host's certificate is not trusted at first sight": "BOOTSTRAP_SSL_SERVER_TRUST",
    "clients with proxy certificates are refused": "AUTH_SSL_ALLOW_CLIENT_PROXY",
    "tokens are not looked up in a database": (
        "SEC_USE_TOKENS_DATABASE SEC_ACCEPT_CAPABILITY_TOKENS"
    ),
    "by FS, only a new folder proves who a client is": "FS_ALLOW_UNSAFE",
    "the daemon's own calls never go through a broker": "OUTBOUND_CCB_ADDRESS",
}

#: These change how HTCondor's negotiator works, but not whom it serves or what it decides.
HARMLESS = {
    "a query may take 15 minutes, with no silence longer than NEGOTIATOR_TIMEOUT": (
        "QUERY_TIMEOUT TIMEOUT_MULTIPLIER NEGOTIATOR_TIMEOUT_MULTIPLIER"
    ),
    "the master chooses the daemon's port, and the system those that it calls from": (
        "LOWPORT HIGHPORT IN_LOWPORT IN_HIGHPORT OUT_LOWPORT OUT_HIGHPORT"
    ),
    "the daemon has the address that its master gives it": (
        "TCP_FORWARDING_HOST PRIVATE_NETWORK_INTERFACE CCB_ADDRESS"
    ),
    "the daemon speaks only TCP": (
        "UPDATE_COLLECTOR_WITH_TCP TCP_UPDATE_COLLECTORS WANT_UDP_COMMAND_SOCKET"
    ),
    "the daemon issues no tokens, and its ad holds no administrator's capability": (
        "SEC_ENABLE_TOKEN_FETCH SEC_ENABLE_TOKEN_REQUEST SEC_ENABLE_SCITOKEN_EXCHANGE "
        "SEC_ENABLE_REMOTE_ADMINISTRATION"
    ),
    "condor_pool@ and condor@ are always one identity": "USE_POOL_USERNAME_EQUIVALENT",
    "the daemon's ad has a fixed set of statistics": (
        "STATISTICS_TO_PUBLISH STATISTICS_TO_PUBLISH_LIST"
    ),
    "the daemon keeps the limit on open files that it is started with": (
        "MAX_FILE_DESCRIPTORS NEGOTIATOR_MAX_FILE_DESCRIPTORS"
    ),
}

#: What only tunes DaemonCore's machinery, is the master's affair, or asks for what always holds.
_OF_NO_CONSEQUENCE = r"""(?xi)
    SEC_\w+_(ENCRYPTION|INTEGRITY|NEGOTIATION|CRYPTO_METHODS)(_NEGOTIATOR)?
    | SEC_\w*SESSION\w* | \w+_AUTHENTICATION_TIMEOUT | SEC_(CLAIMTOBE|SCITOKENS|CREDENTIAL)_\w+
    | SEC_TOKEN_(ISSUER_KEY|AP_\w+|REQUEST_\w+|FETCH_\w+) | SEC_ISSUED_TOKEN_EXPIRATION
    | TRUST_DOMAIN_CA(FILE|KEY) | AUTH_SSL_AUTOGENERATE_\w+ | USE_VOMS_ATTRIBUTES
    | (USE_|COLLECTOR_USES_)?SHARED_PORT\w* | DAEMON_SOCKET_DIR | SOCKET_LISTEN_BACKLOG
    | MAX_\w+_PER_CYCLE | TCP_KEEPALIVE_INTERVAL | UDP_\w+ | NETWORK_MAX_PENDING_CONNECTS
    | CCB_\w+ | \w+_CACHE_REFRESH | DEAD_COLLECTOR_MAX_AVOIDANCE_TIME | NONBLOCKING_COLLECTOR_UPDATE
    | (DC)?STATISTICS_(WINDOW|TIMESPANS)\w* | ENABLE_CLASSAD_CACHING | CLASSAD_USER_PYTHON_LIB
    | CLASSAD_LOG_STRICT_PARSING | CONDOR_FSYNC | THREAD_WORKER_POOL_SIZE | MAX_TIME_SKIP
    | CREATE_CORE_FILES | CORE_FILE_NAME | NOT_RESPONDING_WANT_CORE | \w*_ON_(EXCEPTION|ERROR)
    | (NEGOTIATOR_)?LOCK\w* | LOCAL_DISK_LOCK_DIR | CREATE_LOCKS_ON_LOCAL_DISK | FILE_LOCK_VIA_MUTEX
    | TOUCH_LOG_INTERVAL | \w+_LOG_KEEP_OPEN | SHUTDOWN_\w+_TIMEOUT | \w+_KILL_CHILDREN_ON_EXIT
    | USE_(PROCD|CLONE_TO_CREATE_PROCESSES|PROCESS_GROUPS|KEYRING_SESSIONS) | PROCD_\w+
    | PID_SNAPSHOT_INTERVAL | \w+_DC_SIGNALS | COUNT_HYPERTHREAD_CPUS | DETECTED_\w+
    | FILESYSTEM_DOMAIN | USER_CONFIG_FILE | DAEMON_LIST | (CONDOR|RUNTIME_CONFIG)_ADMIN
    | ADVERTISE_IPV4_FIRST | IGNORE_DNS_PROTOCOL_PREFERENCE | USE_COLLECTOR_HOST_CNAME
    | IPV[46]_ADDRESS | ALWAYS_REUSEADDR | \w+_SOCKET_BUFSIZE | PIPE_BUFFER_MAX
    | UPDATE_VIEW_COLLECTOR_WITH_TCP | HAD_USE_PRIMARY | STARTD_NAME | CREDD_\w+ | CGROUP_\w+
    | PARENT_CHECK_\w+ | MAX_PID_COLLISION_RETRY | RECEIVE_MSGS_DURATION | PER_JOB_NAMESPACES
    | SHARED_ENDPOINT_\w+ | SERVICE_COMMAND_SOCKET_\w+ | MAX_DAEMON_HISTORY_\w+
    | SEC_(DEBUG_PRINT_KEYS|ENABLE_RESUME_SERVER_RESPONSE|USE_LOW_DATA_MODE) | TOKEN_REQUEST_\w+
    | ENABLE_STARTD_DAEMON_AD | DROP_CORE_ON_RECONFIG | DPRINTF_\w+ | NEGOTIATOR_DEBUG_WAIT
    | RELEASE_DIR | LOCAL_DIR | S?BIN | LIB(EXEC)? | RUN | EXECUTE | NEGOTIATOR | \w+_ADDRESS_FILE
    """


def is_of_no_consequence(knob: str) -> bool:
    """Return whether a pool loses nothing because we pass over this knob of DaemonCore's."""
    return re.fullmatch(_OF_NO_CONSEQUENCE, knob) is not None
