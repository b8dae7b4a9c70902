"""Usage: without_network.py COMMAND...

Runs the command only after confirming that it can reach nothing but loopback. A network namespace
does not confine vsock, so this adds a seccomp filter, which every descendant inherits.
"""

import ctypes
import errno
import os
import socket
import struct
import sys

PR_SET_SECCOMP = 22
PR_SET_NO_NEW_PRIVS = 38
SECCOMP_MODE_FILTER = 2

AUDIT_ARCH_X86_64 = 0xC000003E
FIRST_X32_SYSCALL = 0x40000000
SYS_SOCKET = 41
SYS_IO_URING_SETUP = 425  # io_uring can open a socket without calling socket().

# Offsets into struct seccomp_data.
SYSCALL, ARCHITECTURE, FIRST_ARGUMENT = 0, 4, 16
LOAD, JUMP_IF_EQUAL, JUMP_IF_AT_LEAST, RETURN = 0x20, 0x15, 0x35, 0x06
ALLOW = 0x7FFF0000
# A kernel without vsock says EAFNOSUPPORT, so this error can only come from the filter.
REFUSAL_ERRNO = errno.ENETDOWN
REFUSE = 0x00050000 | REFUSAL_ERRNO

# Each row: operation, rows to skip if true, rows to skip if false, operand.
FILTER = [
    (LOAD, 0, 0, ARCHITECTURE),
    (JUMP_IF_EQUAL, 0, 6, AUDIT_ARCH_X86_64),
    (LOAD, 0, 0, SYSCALL),
    (JUMP_IF_AT_LEAST, 4, 0, FIRST_X32_SYSCALL),
    (JUMP_IF_EQUAL, 3, 0, SYS_IO_URING_SETUP),
    (JUMP_IF_EQUAL, 0, 3, SYS_SOCKET),
    (LOAD, 0, 0, FIRST_ARGUMENT),
    (JUMP_IF_EQUAL, 0, 1, socket.AF_VSOCK),
    (RETURN, 0, 0, REFUSE),
    (RETURN, 0, 0, ALLOW),
]


def prctl(*arguments):
    padded = [ctypes.c_ulong(value) for value in (*arguments, 0, 0, 0)[:5]]
    if ctypes.CDLL(None, use_errno=True).prctl(*padded) != 0:
        raise OSError(ctypes.get_errno(), "prctl failed")


def install_filter():
    rows = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in FILTER))
    program = ctypes.create_string_buffer(struct.pack("HP", len(FILTER), ctypes.addressof(rows)))
    prctl(PR_SET_NO_NEW_PRIVS, 1)
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(program))


def filter_refuses_vsock():
    try:
        socket.socket(socket.AF_VSOCK).close()
    except OSError as error:
        return error.errno == REFUSAL_ERRNO
    return False


def main(command):
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        sys.exit(f"Not starting the command: the network holds {interfaces}, not just loopback.")
    install_filter()
    if not filter_refuses_vsock():
        sys.exit("Not starting the command: the seccomp filter does not refuse vsock.")
    os.execvp(command[0], command)


if __name__ == "__main__":
    main(sys.argv[1:])
