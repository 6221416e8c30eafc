"""Models on disk: a NumPy .npz with each tensor by name, and JSON under "meta". No pickle."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from minigpt import backend
from minigpt.atomic import PathLike
from minigpt.atomic import replacing as replacing
from minigpt.backend import Array
from minigpt.config import SIZES, Config, tensor_shapes
from minigpt.errors import BadInput
from minigpt.model import DTYPES, GPT

FORMAT = 2  # adds the variants to the config
KIND = "minigpt model"


def save(model: GPT, path: PathLike, notes: Any = None) -> None:
    """Writes the model to `path`. `notes` is anything that JSON can hold, kept in the meta."""
    sizes = {name: getattr(model.config, name) for name in SIZES}
    if model.config == Config(**sizes):  # a plain model, which every release can open
        meta = {"kind": KIND, "format": 1, "config": sizes}
    else:
        meta = {"kind": KIND, "format": FORMAT, "config": asdict(model.config)}
    write_archive(path, model.parameters, meta | {"notes": {} if notes is None else notes})


def load(path: PathLike, device: str = "cpu") -> GPT:
    return load_with_notes(path, device)[0]


def load_with_notes(path: PathLike, device: str = "cpu") -> tuple[GPT, Any]:
    tensors, meta = read_archive(path, KIND, FORMAT)
    try:
        config, notes = Config(**meta["config"]), meta["notes"]
    except (KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{path} is damaged: its meta is not usable ({error})") from None
    # The count comes first: it is quick even where the meta claims a billion layers.
    count = sum(tensor.size for tensor in tensors.values())
    shapes = {name: tensor.shape for name, tensor in tensors.items()}
    if count != config.parameter_count or shapes != tensor_shapes(config):
        raise BadInput(
            f"{path} is damaged, or from other code: its tensors are not those of {config}"
        )
    dtype, *others = {tensor.dtype.name for tensor in tensors.values()}
    if others or dtype not in DTYPES:
        raise BadInput(f"{path} is damaged: its tensors are not all float32 or all float64")
    model = GPT(config, device=device, dtype=dtype)
    parameters = model.parameters
    for name, tensor in tensors.items():
        parameters[name] = tensor
    return model, notes


def write_archive(
    path: PathLike, arrays: Mapping[str, Array], meta: Mapping[str, Any], exclusive: bool = False
) -> None:
    contents: dict[str, Any] = {name: backend.to_host(array) for name, array in arrays.items()}
    with replacing(path, exclusive) as file:
        np.savez(file, **contents, meta=json.dumps(meta))


def read_archive(path: PathLike, kind: str, newest: int) -> tuple[dict[str, Array], dict[str, Any]]:
    with Path(path).open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                arrays = {name: np.asarray(archive[name]) for name in archive.files}
            meta = json.loads(arrays.pop("meta").item())
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
            raise BadInput(f"{path} is damaged, or not a {kind} ({error})") from None
        except (KeyError, TypeError, ValueError):
            raise BadInput(f"{path} is damaged, or not a {kind}") from None
    check_format(path, meta, kind, newest)
    return arrays, meta


def check_format(path: PathLike, meta: Any, kind: str, newest: int) -> None:
    if not isinstance(meta, dict) or meta.get("kind") != kind:
        raise BadInput(f"{path} is not a {kind}")
    version = meta.get("format")
    if not isinstance(version, int) or version < 1:
        raise BadInput(f"{path} is damaged: it has no format version")
    if version > newest:
        raise BadInput(
            f"{path} has format version {version}, newer than the {newest} that this release "
            "reads: upgrade minigpt-listops"
        )
