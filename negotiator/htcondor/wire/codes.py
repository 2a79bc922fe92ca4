"""The numbers that open HTCondor's commands and messages, and the version that we claim."""

from enum import IntEnum

# Peers choose their behaviour by this text, so it names the protocol that we speak.
CONDOR_VERSION = "$CondorVersion: 23.9.6 2024-08-08 BuildID: fairshare-negotiator $"


class Code(IntEnum):
    """The number of a command or message, as HTCondor defines it."""

    # The collector
    QUERY_SLOTS = 5
    QUERY_SCHEDDS = 6
    QUERY_PRIVATE_SLOTS = 10
    QUERY_SUBMITTERS = 12
    QUERY_COLLECTORS = 20
    UPDATE_NEGOTIATOR = 49
    QUERY_NEGOTIATORS = 50
    WITHDRAW_NEGOTIATOR = 51
    UPDATE_ACCOUNTING = 77
    QUERY_ACCOUNTING = 78
    WITHDRAW_ACCOUNTING = 79

    # The connection broker, and a daemon that it has asked to call us
    CCB_REQUEST = 68
    CCB_REVERSE_CONNECT = 69

    # The shared port daemon
    SHARED_PORT_CONNECT = 75
    SHARED_PORT_PASS_SOCKET = 76

    # A schedd
    NEGOTIATE = 416
    NO_MORE_JOBS = 418
    REQUEST = 419
    END_TURN = 425
    MATCH = 472
    REJECTION = 476
    QUERY_JOBS = 516
    SEND_REQUESTS = 518

    # A startd
    CLASSAD_COMMAND = 1200

    # A negotiator
    RESCHEDULE = 421
    SET_PRIORITY = 449
    GET_PRIORITIES = 451
    RESET_USAGE = 458
    SET_FACTOR = 459
    RESET_ALL_USAGE = 460
    GET_SLOTS_HELD = 463
    DELETE_ACCOUNT = 482
    SET_ACCUMULATED_USAGE = 494
    SET_BEGIN_TIME = 495
    SET_LAST_TIME = 496
    GET_PRIORITIES_SUMMED = 514
    SET_CEILING = 525
    SET_FLOOR = 530
    LEASE_CEILING = 532
    LEASE_FLOOR = 533
    LEASE_FACTOR = 534

    # Our own daemon, under a number that is far from HTCondor's
    GET_USAGE_HISTORY = 990_001

    # Any daemon
    CONFIG_VALUE = 457
    SET_PERSISTENT_CONFIG = 60002
    SET_RUNTIME_CONFIG = 60003
    RECONFIG = 60004
    OFF_GRACEFUL = 60005
    OFF_FAST = 60006
    DAEMON_CONFIG_VALUE = 60007
    KEEP_ALIVE = 60008
    AUTHENTICATE = 60010
    RECONFIG_FULL = 60012
    OFF_PEACEFUL = 60015
    NOP_READ = 60020
    NOP_WRITE = 60021
    NOP_NEGOTIATOR = 60022
    MAY_I = 60040
