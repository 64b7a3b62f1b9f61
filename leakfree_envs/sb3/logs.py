"""Makes a relaunched training's logs read as those of one run.

The script has emptied its files by opening them again, so a checkpoint holds their text.
"""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
from stable_baselines3.common.logger import TensorBoardOutputFormat, configure
from stable_baselines3.common.monitor import Monitor

_WRITING = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def is_log(value: object) -> bool:
    """Whether it is a file that is open for writing, and no standard stream."""
    if not isinstance(value, _WRITING) or value.closed or not value.writable():
        return False
    with contextlib.suppress(OSError):
        return value.fileno() > 2 and os.path.isfile(f"/dev/fd/{value.fileno()}")
    return False


def content_of(log: Any) -> bytes:
    log.flush()
    return Path(f"/dev/fd/{log.fileno()}").read_bytes()


def rewrite(log: Any, content: bytes) -> None:
    log.seek(0)
    log.truncate()
    getattr(log, "buffer", log).write(content)
    log.flush()
    log.seek(0, os.SEEK_END)


def of_workers() -> dict[str, bytes]:
    """The files that a `Monitor` writes in another process, by their paths."""
    own = {file.path for file in psutil.Process().open_files()}
    found = {}
    for worker in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error, OSError):
            for path in {file.path for file in worker.open_files()} - own:
                if path.endswith(Monitor.EXT):
                    found[path] = Path(path).read_bytes()
    return found


def keep_beside(files: dict[str, bytes], steps: int) -> None:
    """The new worker writes at its own position. `load_results` joins all the folder's files."""
    for path, content in files.items():
        earlier = Path(f"{path.removesuffix(Monitor.EXT)}until-{steps}.{Monitor.EXT}")
        earlier.parent.mkdir(parents=True, exist_ok=True)
        earlier.write_bytes(content)


def own_folder(model: Any) -> str | None:
    """Where a model with `tensorboard_log` has chosen to log."""
    is_its_own = model.tensorboard_log is not None and not model._custom_logger
    return os.path.abspath(model.logger.dir) if is_its_own else None


@contextlib.contextmanager
def same_folder(model: Any, folder: str | None) -> Iterator[None]:
    """While the model sets up, keep it from choosing the next number, as in PPO_2."""
    if not folder or model._custom_logger or model.tensorboard_log is None:
        yield
        return
    model.set_logger(configure(folder, [*(["stdout"] if model.verbose else []), "tensorboard"]))
    try:
        yield
    finally:
        model._custom_logger = False


def mark_start(model: Any, step: int) -> None:
    """TensorBoard then drops what a killed launch had logged from this step on."""
    for output in model.logger.output_formats:
        if isinstance(output, TensorBoardOutputFormat):
            from tensorboard.compat.proto.event_pb2 import Event, SessionLog

            writer: Any = output.writer.file_writer
            writer.add_event(Event(session_log=SessionLog(status=SessionLog.START)), step)
