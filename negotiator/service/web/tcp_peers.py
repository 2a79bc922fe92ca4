"""Who is at the other end of a TCP connection.

An address does not tell one user of this machine from another, and each may choose among millions
on loopback. The kernel says who owns the other socket, through sock_diag(7).
"""

import socket
import struct
from contextlib import suppress

_NETLINK_SOCK_DIAG, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST = 4, 20, 1
_ALL = 0xFFFFFFFF
#: `struct nlmsghdr`: length, type, flags, sequence number and sender.
_HEADER = struct.Struct("IHHII")
#: `struct inet_diag_req_v2`: family, protocol, states; ports, addresses, interface and cookie.
_QUESTION = struct.Struct("BBxxIHH16s16sIII")
#: The last two fields of `struct inet_diag_msg`: the owner, and the inode.
_ANSWER = struct.Struct("64xII")


def peer_of(connection: socket.socket) -> int | str:
    """Return the peer's user id if it is on this machine, and otherwise its address."""
    family = connection.family
    theirs, ours = connection.getpeername(), connection.getsockname()
    with (
        suppress(OSError),
        socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as kernel,
    ):
        ports = (socket.htons(end[1]) for end in (theirs, ours))
        addresses = (socket.inet_pton(family, end[0]) for end in (theirs, ours))
        question = _QUESTION.pack(
            family, socket.IPPROTO_TCP, _ALL, *ports, *addresses, 0, _ALL, _ALL
        )
        size = _HEADER.size + len(question)
        kernel.send(_HEADER.pack(size, _SOCK_DIAG_BY_FAMILY, _NLM_F_REQUEST, 0, 0) + question)
        answer = kernel.recv(1024, socket.MSG_DONTWAIT)
        if _HEADER.unpack_from(answer)[1] == _SOCK_DIAG_BY_FAMILY:
            uid, inode = _ANSWER.unpack_from(answer, _HEADER.size)
            # A socket that has been closed has no owner. Such clients count as one peer.
            return int(uid) if inode else "closed"
    return str(theirs[0])
