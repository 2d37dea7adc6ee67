"""The model file: a NumPy `.npz` of arrays and one JSON manifest, as docs/model-file.md says."""

import importlib
import json
import pkgutil
import zipfile
import zlib
from dataclasses import fields
from functools import cache
from typing import IO, Any

import numpy as np

from gpdenoise import steps
from gpdenoise.engine.pipeline import Pipeline
from gpdenoise.parts import PARTS

FORMAT_VERSION = 2
MAX_BYTES = 2**30  # once unpacked
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


class _Refusal(ValueError):
    pass


def write(stream: IO[bytes], pipeline: Pipeline) -> None:
    arrays: dict[str, Any] = {}
    stored: dict[int, str] = {}
    names = {cls: name for name, cls in PARTS.items()}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray | bytes):
            name = stored.setdefault(id(value), str(len(stored)))  # steps may share weights
            is_bytes = isinstance(value, bytes)
            arrays[name] = np.frombuffer(value, np.uint8) if is_bytes else value
            return {"bytes" if is_bytes else "array": name}
        if isinstance(value, tuple):
            return [encode(item) for item in value]
        if type(value) in names:
            members = {field.name: encode(getattr(value, field.name)) for field in fields(value)}
            return {"part": names[type(value)], **members}
        return value

    manifest = json.dumps({"version": FORMAT_VERSION, "model": encode(pipeline)})
    np.savez_compressed(stream, manifest=np.frombuffer(manifest.encode(), np.uint8), **arrays)


def read(stream: IO[bytes]) -> Any:
    """The part "pipeline". Raises a ValueError whose text follows the file's name."""
    try:
        with np.lib.npyio.NpzFile(stream, allow_pickle=False) as archive:
            return _decode(archive)
    except _Refusal:
        raise
    except _DAMAGE as error:
        raise ValueError(
            f"is damaged or is not a gpdenoise model ({error}); copy or fit it again"
        ) from error


def _decode(archive: Any) -> Pipeline:
    if sum(member.file_size for member in archive.zip.infolist()) > MAX_BYTES:
        raise _Refusal(f"unpacks to more than {MAX_BYTES >> 20} MiB, which no model does")
    manifest = json.loads(archive["manifest"].tobytes())
    if manifest["version"] > FORMAT_VERSION:
        raise _Refusal(f"has the newer format {manifest['version']}; upgrade gpdenoise")
    if manifest["version"] != FORMAT_VERSION:
        raise ValueError(f"no release has the format {manifest['version']}")

    @cache
    def stored(kind: str, name: str) -> Any:
        return archive[name].tobytes() if kind == "bytes" else archive[name]

    def decode(value: Any) -> Any:
        match value:
            case {"part": name, **members}:
                if name == "pipeline":
                    members.pop("across", None)  # 0.1.0's stage for stacks, which now need none
                fields = {str(key): decode(item) for key, item in members.items()}
                return _part_named(name)(**fields)
            case dict():
                return stored(*value.popitem())
            case list():
                return tuple(map(decode, value))
        return value

    pipeline = decode(manifest["model"])
    if not isinstance(pipeline, Pipeline) or not all(map(callable, pipeline.steps)):
        raise TypeError("it holds no pipeline")
    return pipeline


def _part_named(name: str) -> type:
    """Parts register as their modules load, which is put off until a file needs them."""
    modules = (
        module.name for module in pkgutil.walk_packages(steps.__path__, f"{steps.__name__}.")
    )
    while name not in PARTS:
        if (module := next(modules, None)) is None:
            raise _Refusal(f"has a part, {name!r}, that is newer; upgrade gpdenoise")
        importlib.import_module(module)
    return PARTS[name]
