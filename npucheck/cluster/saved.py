"""A folder of snapshots: NAME.json for each node, or NAME.unknown with the reason why it gave none."""

from __future__ import annotations

import contextlib
import os
from typing import Sequence

from .. import snapshot
from ..collect.run import Snapshot
from ..errors import InputError
from ..files import read_text, write_text
from ..findings import fix
from ..text import shorten
from .answers import Answer, Reader
from .inventory import Target
from .progress import Progress
from .ranges import natural_order
from .silence import INTERRUPTED, Silence

_SNAPSHOT, _SILENCE = ".json", ".unknown"
_TAKE_AGAIN = fix("Take it again, with `npucheck cluster --save DIR` or, on the node, `npucheck snapshot -o FILE`.")


class Archive:
    """A file that cannot be written must not cost the run its report, so the error is kept for later."""

    def __init__(self, folder: str, redacted: bool) -> None:
        self.folder, self.redacted = folder, redacted
        self.error: InputError | None = None
        try:
            os.makedirs(folder, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error

    def keep(self, name: str, taken: Snapshot) -> None:
        from ..redact import redact

        try:
            text = snapshot.dumps(redact(taken) if self.redacted else taken)
        except (KeyError, TypeError, AttributeError, RecursionError):
            self.keep_silence(name, Silence("its snapshot is too damaged to redact"))
            return
        if self._write(name + _SNAPSHOT, text):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(os.path.join(self.folder, name + _SILENCE))

    def keep_silence(self, name: str, silence: Silence) -> None:
        """An older snapshot of the node stays, but no longer speaks for it."""
        self._write(name + _SILENCE, f"{silence.reason if self.redacted else silence}\n")

    def _write(self, file: str, text: str) -> bool:
        try:
            write_text(text, os.path.join(self.folder, file))
        except InputError as error:
            self.error = error
            return False
        return True


def targets_in(folder: str, other_files: Sequence[str]) -> list[Target]:
    """`other_files`, such as a rank table, may lie in the folder without being nodes."""
    try:
        files = [file for file in os.listdir(folder) if file.endswith((_SNAPSHOT, _SILENCE)) and file[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}") from error
    here = os.path.realpath(folder)
    others = {name for parent, name in map(os.path.split, map(os.path.realpath, other_files)) if parent == here}
    names = {file.rpartition(".")[0] for file in files if file not in others}
    if not names:
        raise InputError(f"{folder} holds no snapshot; each node's should be NAME{_SNAPSHOT}")
    return [Target(name) for name in sorted(names, key=natural_order)]


def read(folder: str, targets: Sequence[Target], reader: Reader) -> list[Answer]:
    answers, errors = [], []
    with contextlib.suppress(KeyboardInterrupt), Progress("Reading", len(targets)) as progress:
        for target in targets:
            try:
                answers.append(_answer(os.path.join(folder, target.name), target, reader))
            except InputError as error:
                answers.append(Answer(target, silence=Silence("it has no usable snapshot", str(error), _TAKE_AGAIN)))
                errors.append(error)
            progress.advance()
    if len(errors) == len(targets):
        raise errors[0]
    return answers + [Answer(target, silence=INTERRUPTED) for target in targets[len(answers) :]]


def _answer(stem: str, target: Target, reader: Reader) -> Answer:
    if os.path.exists(stem + _SILENCE):
        reason = shorten(read_text(stem + _SILENCE).strip(), 300)
        remedy = fix(f"Save it again, or delete its {_SILENCE} file if there is a newer snapshot.")
        return Answer(target, silence=Silence("it gave no snapshot to save", reason, remedy))
    return reader.answer(target, snapshot.loads(read_text(stem + _SNAPSHOT), stem + _SNAPSHOT))
