"""Writers of DICOM and makers' files, from the standard and from oct-converter's layouts."""

import io
import struct

import numpy as np
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import encapsulate

SECRET = "SECRETPATIENT"


def item(**values):
    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def code(value):
    return [item(CodeValue=value, CodingSchemeDesignator="DCM", CodeMeaning="code")]


def write_dicom(
    path, pixels, spacing=(0.00387, 0.0117), places=None, encode=None, measures=None, **more
):
    """`places` holds each frame's row, column pairs; `encode` a transfer syntax and encoder."""
    bits = 8 * pixels.itemsize
    dataset = item(
        SOPClassUID=uid.OphthalmicTomographyImageStorage,
        SOPInstanceUID=uid.generate_uid(),
        StudyInstanceUID="1.2.3",
        SeriesInstanceUID=uid.generate_uid(),
        Modality="OPT",
        PatientName=SECRET,
        PatientID=SECRET,
        StudyDate="20190307",
        Manufacturer=f"Carl Zeiss Meditec {SECRET}",
        ImageLaterality="L",
        NumberOfFrames=len(pixels),
        Rows=pixels.shape[1],
        Columns=pixels.shape[2],
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        BitsAllocated=bits,
        BitsStored=bits,
        HighBit=bits - 1,
        PixelRepresentation=0,
        PixelData=encapsulate([encode[1](p) for p in pixels]) if encode else pixels.tobytes(),
    )
    if spacing:
        stated = item(PixelSpacing=list(spacing), **(measures or {}))
        dataset.SharedFunctionalGroupsSequence = [item(PixelMeasuresSequence=[stated])]
    if places is not None:
        dataset.PerFrameFunctionalGroupsSequence = [
            item(
                OphthalmicFrameLocationSequence=[
                    item(ReferenceCoordinates=np.ravel(place).astype(float).tolist())
                ]
            )
            for place in places
        ]
    dataset.update(item(**more))
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = encode[0] if encode else uid.ExplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_e2e(path, series):
    """`series` is a list of (stored uint16 B-scans, eye letter, axial mm)."""
    chunks = [(0, -1, 0, 9, SECRET.encode().ljust(127, b"\0"))]
    for number, (bscans, eye, axial_mm) in enumerate(series, 1):
        chunks.append((number, -1, 0, 3, bytes(4) + eye.ljust(20, b"\0")))
        for index, bscan in enumerate(bscans):
            header = struct.pack("<3I4fI2f", 0, *bscan.shape, -9, index, 9, index, 0, 0, axial_mm)
            header = header.ljust(88, b"\0") + struct.pack("<QIf", 132 * 10**15, 1, 30)
            image = struct.pack("<5I", 0, 0, 0, *bscan.shape) + bscan.astype("<u2").tobytes()
            chunks.append((number, 2 * index, 0, 10004, header))
            chunks.append((number, 2 * index, 1, 1 << 30, image))
    entries, bodies, start = b"", b"", 140 + 44 * len(chunks)
    for number, place, kind, code, body in chunks:
        ids = (1, 1, number, place, kind, 0, code, 0)
        entries += struct.pack("<7Ii2H2I", 0, start + len(bodies), len(body), 0, *ids)
        bodies += struct.pack("<12s8Ii2H2I", b"MDbData", 0, 0, 0, len(body), 0, *ids) + body
    directory = struct.pack("<12sI20x4I", b"MDbDir", 100, len(chunks), 88, 0, 0)
    path.write_bytes(struct.pack("<12sI20x", b"CMDb", 100) + 2 * directory + entries + bodies)
    return path


def write_topcon(path, pixels, mode=2, length_mm=6.0):
    count, height, width = pixels.shape
    chunks = {
        b"@CAPTURE_INFO_02": struct.pack(
            "<2BI100s6H", 1, mode, 0, SECRET.encode(), 2019, 3, 7, 0, 0, 0
        ),
        b"@PARAM_SCAN_04": struct.pack("<3I5d2B", 0, 0, 0, length_mm, 6.0, 2.6, 0, 0, 0, 0),
    }
    if path.suffix == ".fds":
        header = struct.pack("<B4IBI", mode, width, height, 16, count, 0, 0)
        chunks[b"@IMG_SCAN_03"] = header + (pixels.astype("<u2") * 257).tobytes()
    else:
        chunks[b"@IMG_JPEG"] = struct.pack("<B6I", mode, 0, 0, width, height, count, 0)
        for bscan in pixels:
            Image.fromarray(bscan).save(content := io.BytesIO(), "jpeg2000")
            chunks[b"@IMG_JPEG"] += struct.pack("<i", content.tell()) + content.getvalue()
    body = b"".join(bytes([len(k)]) + k + struct.pack("<I", len(v)) + v for k, v in chunks.items())
    path.write_bytes(b"FOCTFDA" + struct.pack("<2I", 2, 1000) + body + b"\0")
    return path


def write_bioptigen(path, volumes):
    def field(value=b""):
        value = struct.pack("<I", value) if isinstance(value, int) else value
        value = struct.pack("<d", value) if isinstance(value, float) else value
        return struct.pack("<I3sI", 3, b"KEY", len(value)) + value

    repeats, count, height, width = volumes.shape
    values = (b"", repeats * count, width, height, 2, SECRET.encode(), 0.0, 1.0, b"x", 0.0, 1.0)
    values += (b"y", 1, *[1.0] * 6, count, repeats, 0, b"")
    content = struct.pack("<IH", 0x0C7CA7A5, 104) + b"".join(map(field, values)) + bytes(4)
    for bscan in volumes.reshape(-1, height, width):
        moment = struct.pack("<8H", 2019, 3, 0, 7, 0, 0, 0, 0)
        parts = (b"", moment, 0.0, width, (bscan.T.astype("<u2") * 257).tobytes())
        content += b"".join(map(field, parts)) + bytes(4)
    path.write_bytes(content)
    return path
