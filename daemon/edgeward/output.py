"""Output files that appear whole or not at all."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from edgeward.errors import UserError


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` unless the block fails. `-` is standard output."""
    try:
        if str(path) == "-":
            yield sys.stdout.buffer
        elif path.exists() and not path.is_file():  # such as /dev/null or a pipe
            with path.open("wb") as file:
                yield file
        else:
            yield from _through_draft(path.resolve())
    except BrokenPipeError:
        raise  # the reader has seen enough, which click takes quietly
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror or error}") from None


def _through_draft(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".{path.name}.{os.getpid()}.new")
    with draft.open("xb") as file:
        try:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
