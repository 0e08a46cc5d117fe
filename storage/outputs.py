"""Files that a user asks for outside a results folder, local or behind a URL. Each appears whole, or not at all."""

import os
from contextlib import AbstractContextManager
from typing import BinaryIO

from regnum.storage.errors import RefusedError
from regnum.storage.paths import PathLike, absolute, exists
from regnum.storage.results.folder import Folder


def replacing(output: PathLike, *, overwrite: bool) -> AbstractContextManager[BinaryIO]:
    """For plain text, under a name that is free or may be overwritten."""
    from regnum.storage.formats.compressed import COMPRESSION_SUFFIXES

    name = os.path.basename(path := absolute(output))
    if (exists(path) or os.path.islink(path)) and not overwrite:
        raise RefusedError(f"{os.fspath(output)} exists. Add --overwrite to replace it.")
    if name.lower().endswith(COMPRESSION_SUFFIXES):
        raise RefusedError(
            f"the output is plain text. Name it {os.path.splitext(name)[0]}, and compress it afterwards."
        )
    return file_at(path)


def file_at(path: PathLike) -> AbstractContextManager[BinaryIO]:
    parent, name = os.path.split(absolute(path))
    return Folder.at(parent).replacing(name)
