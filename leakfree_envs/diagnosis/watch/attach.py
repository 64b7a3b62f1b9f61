"""Starts the listener in a process that is already running, by memray's attach.

This runs as a process of its own, which is never killed: a debugger that dies can leave its
breakpoints in the program. If it fails, it prints why.
"""

import socket
import sys

from leakfree_envs.diagnosis.watch import listener

_PAYLOAD = """\
import importlib.util, sys
if sys.version_info < (3, 10):
    raise RuntimeError("its Python is older than 3.10")
if "threading" not in sys.modules:  # it takes the thread that first imports it for the main one
    import ctypes, time
    sys.modules["_leakfree_call"] = holder = type(sys)("_leakfree_call")
    holder.call = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p)(
        lambda _: __import__("threading") and 0
    )
    ctypes.pythonapi.Py_AddPendingCall(holder.call, None)
    while "threading" not in sys.modules:
        time.sleep(0.1)
spec = importlib.util.spec_from_file_location("_leakfree_listener", {file!r})
listener = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(listener)
listener.listen({folder!r})
"""


def main() -> int:
    pid, folder = sys.argv[1:]
    try:
        from memray.commands.attach import AttachCommand, recvall

        command = AttachCommand()
        with command.inject_control_channel(command.resolve_debugger("auto"), int(pid)) as channel:
            channel.sendall(_PAYLOAD.format(file=listener.__file__, folder=folder).encode())
            channel.shutdown(socket.SHUT_WR)
            failure = recvall(channel)
    except ImportError:
        failure = "attaching needs memray: pip install 'leakfree-envs[memray]'"
    except Exception as error:
        lines = str(error).splitlines()
        failure = " ".join(line for line in lines if "--verbose" not in line) or repr(error)
    print(failure, end="")
    return bool(failure)
