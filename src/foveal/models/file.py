"""The model file: a zip of a JSON card, ONNX graphs and arrays. Opening one runs no code."""

import hashlib
import io
import zipfile
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from foveal.core.errors import InputError, reading
from foveal.core.files import atomic_write
from foveal.models.card import Card, decode_card, encode_card

SUFFIX = ".foveal"
NETWORK = "network.onnx"
TASKS = ("layers", "erm", "vessels", "faz", "perfusion")
MOST_MODEL_BYTES = 1 << 30
_BUNDLED = Path(__file__).parent / "bundled"


@dataclass(frozen=True)
class ModelFile:
    name: str
    card: Card
    graph: bytes
    sha256: str
    extras: dict[str, bytes] = field(default_factory=dict)  # other members, by file name


def int8_member(graph: bytes) -> str:
    """The name of a network's 8-bit copy. It holds the hash, so that a stale copy is never run."""
    return f"int8_{hashlib.sha256(graph).hexdigest()[:16]}.onnx"


@cache
def bundled_names(task: str) -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in (_BUNDLED / task).glob(f"*{SUFFIX}")))


def locate(name_or_path: str | Path, task: str) -> Path:
    if str(name_or_path) in bundled_names(task):
        return _BUNDLED / task / f"{name_or_path}{SUFFIX}"
    if not Path(name_or_path).is_file():
        bundled = ", ".join(bundled_names(task)) or "there is none"
        raise InputError(f"{name_or_path} is neither a model file nor a bundled model ({bundled})")
    return Path(name_or_path)


def open_model(name_or_path: str | Path, task: str = "layers") -> ModelFile:
    """`task` says which bundled model a bare name means."""
    path = locate(name_or_path, task)
    with reading(path), zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_MODEL_BYTES:
            raise InputError(f"a model may hold at most {MOST_MODEL_BYTES >> 20} MB")
        card = decode_card(archive.read("card.json"))
        members = {name: archive.read(name) for name in archive.namelist() if name != "card.json"}
        graph = members.pop(NETWORK)
    return ModelFile(path.stem, card, graph, hashlib.sha256(path.read_bytes()).hexdigest(), members)


def save_model(
    path: Path, card: Card, graph: bytes, extras: dict[str, bytes] | None = None
) -> None:
    members = {
        "card.json": encode_card(card),
        NETWORK: graph,
        **(extras or {}),
    }
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in members.items():
            # A fixed date keeps the hash of equal models equal.
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    with atomic_write(path) as file:
        file.write(content.getvalue())
