"""Reading a TOML file into a typed model."""

import tomllib
from pathlib import Path
from typing import TypeVar

import msgspec

from gpuconform.errors import InputError

Document = TypeVar("Document")


def read_toml(path: Path, kind: type[Document], refusal: type[InputError]) -> Document:
    """Return the file as a ``kind``, or raise ``refusal`` with the file's name and the cause."""
    try:
        return msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), kind)
    except OSError as error:
        raise refusal(f"cannot read {path}: {error.strerror}") from None
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise refusal(f"{path} is not valid TOML: {error}") from None
    except msgspec.ValidationError as error:
        raise refusal(f"{path}: {str(error).replace('`$.', '`')}") from None
