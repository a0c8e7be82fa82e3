"""Lets the watcher read this process's Python stacks, and its loader workers', under Yama.

Yama, the default on Ubuntu, lets a process open the memory only of itself and its descendants. The kernel checks that
at the opening, so this process opens /proc/PID/mem, read-only, and passes the descriptor to its watcher.

prctl(PR_SET_PTRACER) would not cover the workers. It would also replace the permission that MPI and UCX set for their
shared-memory copies, since a process has only one.
"""

from __future__ import annotations

import contextlib
import socket
import struct
import threading

PID = struct.Struct("i")


def _answer(connection: socket.socket) -> None:
    """The other end is open_process_memory_through() in src/os/posix/process_memory.cpp."""
    with connection, contextlib.suppress(OSError, struct.error):
        while True:
            (pid,) = PID.unpack(connection.recv(PID.size, socket.MSG_WAITALL))
            try:
                with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                    rights = (socket.SOL_SOCKET, socket.SCM_RIGHTS, PID.pack(memory.fileno()))
                    connection.sendmsg([b"\0"], [rights], socket.MSG_NOSIGNAL)
            except OSError:
                connection.send(b"\0", socket.MSG_NOSIGNAL)


def open_connection() -> socket.socket:
    """The socket to give the watcher. A thread answers on it until every copy of it is closed."""
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.settimeout(None)  # whatever socket.setdefaulttimeout() says
    threading.Thread(target=_answer, args=(ours,), name="gpuwhy", daemon=True).start()
    return theirs
