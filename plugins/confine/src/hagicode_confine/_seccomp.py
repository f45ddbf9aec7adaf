"""Shuts the doors that no namespace covers: the kernel's key rings, and sockets to a virtual machine's host."""

import errno
import os
import struct

# The architecture's audit number; socket; and add_key, request_key and keyctl.
_CALLS = {"x86_64": (0xC000003E, 41, (248, 249, 250)), "aarch64": (0xC00000B7, 198, (217, 218, 219))}
_IO_URING_SETUP = 425  # A ring can make sockets without the call.
_AF_VSOCK = 40
_OTHER_ABI = 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | errno.ENOSYS


def is_known_machine() -> bool:
    return os.uname().machine in _CALLS


def program() -> bytes:
    """Classic BPF. Each step is an operation, how many steps to skip if true and if false, and a value."""
    architecture, socket_call, key_calls = _CALLS[os.uname().machine]
    refuse = (_RETURN, 0, 0, _REFUSE)
    steps = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, architecture), refuse]
    steps += [(_LOAD, 0, 0, _NUMBER), (_IF_AT_LEAST, 0, 1, _OTHER_ABI), refuse]
    for call in (*key_calls, _IO_URING_SETUP):
        steps += [(_IF_EQUAL, 0, 1, call), refuse]
    steps += [(_IF_EQUAL, 0, 3, socket_call), (_LOAD, 0, 0, _FIRST_ARGUMENT), (_IF_EQUAL, 0, 1, _AF_VSOCK), refuse]
    return b"".join(struct.pack("HBBI", *step) for step in [*steps, (_RETURN, 0, 0, _ALLOW)])
