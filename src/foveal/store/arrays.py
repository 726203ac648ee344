"""The schema of `segmentation.npz` and `angiogram.npz`: what was found in a scan, as arrays."""

import io
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from foveal.core.errors import reading
from foveal.core.findings import Findings, LabelMap, LabelSet, ScanScore
from foveal.core.label_sets import FLUID, LESIONS
from foveal.core.segmentation import Segmentation
from foveal.octa.vasculature import Vasculature
from foveal.store.migration import arrays_from_version_1

# Each key's type. All but the first three of `_SEGMENTATION` may be absent.
_SEGMENTATION = {
    "boundary_names": np.str_,
    "boundaries": np.float32,
    "trusted": np.bool_,
    "confidence": np.float16,
    "zoom": np.float64,
    "corrected": np.bool_,
    "excluded": np.bool_,
}
_VASCULATURE = {"quality": np.float64, "glaucoma_probability": np.float64, "heat_map": np.float32}
# The keys of a label map's score, after its name, and the fields that they hold.
_SCORE = {
    "probability": "bscan_probability",
    "scan_probability": "probability",
    "threshold": "threshold",
    "present": "corrected",
}


def _label_arrays(labels: LabelMap, shape: tuple[int, ...]) -> dict[str, Any]:
    name = labels.kind.name
    arrays: dict[str, Any] = {name: labels.on_grid(shape)}
    if arrays[name] is not labels.values:
        arrays[f"working_{name}"] = labels.values
    if score := labels.score:
        arrays |= {f"{name}_{key}": getattr(score, part) for key, part in _SCORE.items()}
        arrays[f"{name}_corrected"] = score.corrected is not None
    return arrays


def _named_arrays(found: Findings, shape: tuple[int, ...]) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for labels in found.labels.values():
        arrays |= _label_arrays(labels, shape)
    if isinstance(found, Segmentation):
        own: dict[str, Any] = _SEGMENTATION
        arrays["fluid"] = found.fluid
    else:
        own = _VASCULATURE
        # An angiogram is one image, and its masks are always kept at the working size too.
        for name, labels in found.labels.items():
            arrays |= {name: arrays[name][0], f"working_{name}": labels.values[0]}
    for key, dtype in own.items():
        if (value := getattr(found, key)) is not None:
            arrays[key] = np.asarray(value, dtype)
    kinds = [labels.kind for labels in found.labels.values()]
    return arrays | {"label_sets": msgspec.json.encode(kinds).decode()}


def pack(found: Findings, shape: tuple[int, ...]) -> bytes:
    """`shape` is that of the scan's pixels."""
    content = io.BytesIO()
    # `np.savez_compressed` cannot be told to compress lightly, and takes three times as long.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in _named_arrays(found, shape).items():
            if array is not None:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
    return content.getvalue()


def _label_map(kind: LabelSet, stored: dict[str, Any]) -> LabelMap:
    name, score = kind.name, None
    if f"{name}_threshold" in stored:
        parts: dict[str, Any] = {part: stored.get(f"{name}_{key}") for key, part in _SCORE.items()}
        score = ScanScore(**parts)
    working = stored.get(f"working_{name}")
    return LabelMap(kind, stored[name] if working is None else working[None], score)


def unpack(path: Path) -> Findings:
    with reading(path), np.load(path) as archive:
        # Beside `lesions`, `fluid` is only a convenience for other programs.
        names = set(archive) - ({FLUID.name} if LESIONS.name in archive else set())
        arrays = {name: archive[name] for name in names}
        stored = {name: array if array.ndim else array.item() for name, array in arrays.items()}
        if "label_sets" not in stored:
            stored = arrays_from_version_1(stored)
        kinds = msgspec.json.decode(stored["label_sets"], type=list[LabelSet])
        labels = [_label_map(kind, stored) for kind in kinds]
        is_layered = "boundaries" in stored
        if is_layered:
            stored["boundary_names"] = tuple(stored["boundary_names"].tolist())
        kind, keys = (Segmentation, _SEGMENTATION) if is_layered else (Vasculature, _VASCULATURE)
        found: Findings = kind(**{key: stored[key] for key in keys if key in stored})
        return found.with_labels(*labels)
