"""Whether a run was made by this user on this machine, so that what it holds may be executed.

A host name proves nothing, since anyone can write it. A run is sealed with a key that only its
user can read, over all that a later command would take from it.
"""

import hmac
import os
import secrets
import socket
from contextlib import suppress

import msgspec
from platformdirs import user_data_path

from gpuconform.errors import InputError
from gpuconform.report.migrate import is_of_first_release
from gpuconform.report.store import Run

_KEY_BYTES = 32


def seal_for(run: Run) -> str:
    """Return the seal of a run whose devices are saved; none if no key can be kept here."""
    try:
        digest = hmac.new(_key(), msgspec.json.encode((run.info.run_id, run.info.given)), "sha256")
        for report in run.devices:
            digest.update((run.folder / "devices" / f"{report.device.id}.json").read_bytes())
    except OSError:
        return ""
    return digest.hexdigest()


def is_own(run: Run) -> bool:
    if run.info.seal or not is_of_first_release(run.info):
        return bool(run.info.seal) and run.info.seal == seal_for(run)
    # That release sealed nothing, so its runs have only their name and their owner to show.
    stored = (run.folder / "run.json").stat()
    return run.info.runner == socket.gethostname() and stored.st_uid == os.getuid()


def require_trust(run: Run, what: str, trusted: bool) -> None:
    if not (trusted or is_own(run)):
        raise InputError(
            f"{run.folder} was not made by you on this machine, or has been changed since, and "
            f"this would run {what}. Give --trust if you trust whoever made it"
        )


def _key() -> bytes:
    path = user_data_path("gpuconform") / "key"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f"key.{os.getpid()}")
        draft.touch(0o600)
        try:
            draft.write_bytes(secrets.token_bytes(_KEY_BYTES))
            with suppress(FileExistsError):  # Another run was first.
                path.hardlink_to(draft)
        finally:
            draft.unlink()
    return path.read_bytes()
