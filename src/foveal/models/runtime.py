"""Running a model's ONNX graph."""

import math
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import ClassVar, Generic, TypeVar, cast

from foveal.core.errors import InputError
from foveal.models.card import Card
from foveal.models.file import NETWORK, ModelFile, int8_member, locate, open_model

# On import, onnxruntime would store a device ID and start reporting to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

Item = TypeVar("Item")
Done = TypeVar("Done")
OwnCard = TypeVar("OwnCard", bound=Card)
_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
# Of versions 2 and 1. Importing a library for this would add 4% to a single scan's run.
_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (("cpu.max",), ("cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"))


def usable_cores() -> int:
    """Within a cluster's allotment and a container's quota."""
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # no such control group, or no limit
            quota, period = map(
                int, " ".join((_CGROUP / name).read_text() for name in names).split()
            )
            return min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def share_threads(threads: int | None, bscans: int) -> tuple[int, int]:
    """B-scans at once, and threads for each: side by side they use the cores best."""
    threads = threads or usable_cores()
    return min(threads, bscans), max(threads // bscans, 1)


def thread_map(work: Callable[[Item], Done], items: Iterable[Item], threads: int) -> list[Done]:
    """In order. One thread is the caller's own, since starting another would only cost time."""
    if threads == 1:
        return list(map(work, items))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def _has_cuda() -> bool:
    return _CUDA in onnxruntime.get_available_providers()


def new_session(graph: bytes, threads: int) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    providers = [_CUDA, _CPU] if _has_cuda() else [_CPU]
    try:
        return onnxruntime.InferenceSession(graph, options, providers=providers)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise InputError("the model's network is damaged or needs a newer onnxruntime") from error


class RunnableModel(Generic[OwnCard]):
    card_type: ClassVar[type[Card]]

    def __init__(self, file: ModelFile) -> None:
        if not isinstance(file.card, self.card_type):
            raise InputError(
                f"{file.name} is a model for {file.card.task}, not for {self.card_type.task}"
            )
        self.file, self.card = file, cast(OwnCard, file.card)
        self._sessions: dict[tuple[str, int], onnxruntime.InferenceSession] = {}
        self._lock = Lock()

    def _graph(self, member: str) -> bytes:
        graph, extras = self.file.graph, self.file.extras
        if member != NETWORK:
            return extras.get(member, b"")
        return graph if _has_cuda() else extras.get(int8_member(graph), graph)

    def session(self, threads: int, member: str = NETWORK) -> onnxruntime.InferenceSession:
        with self._lock:
            if (member, threads) not in self._sessions:
                self._sessions[member, threads] = new_session(self._graph(member), threads)
            return self._sessions[member, threads]


Model = TypeVar("Model", bound=RunnableModel)


def load_cached(kind: type[Model], name_or_path: str | Path) -> Model:
    path = locate(name_or_path, kind.card_type.task).resolve()
    return cast(Model, _load(kind, path, path.stat().st_mtime_ns))  # type: ignore[arg-type]


@lru_cache(maxsize=8)
def _load(kind: type[RunnableModel], path: Path, _modified: int) -> RunnableModel:
    return kind(open_model(path, kind.card_type.task))
