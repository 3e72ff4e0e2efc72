"""What every process on one store must agree on: the format, the keys and the public URL."""

import hmac
from contextlib import suppress
from functools import partial
from random import Random

import msgspec
from msgspec.structs import replace

from agentcron.core.base.errors import CannotStart, Refusal
from agentcron.core.base.identifiers import new_nonce, new_token
from agentcron.core.ports.cipher import CannotUnseal, Cipher, Sealed
from agentcron.core.ports.store import Change, Record, Store
from agentcron.core.storage.guarded import GuardedStore
from agentcron.core.storage.table import FORMAT_VERSION, Stored, Table

CONSOLE_PATH = "/console"
"""Where the console is, under the public URL."""


class Manifest(Stored):
    salts: list[Sealed]
    """One salt, sealed under each key that may have sealed other data. All must open."""
    public_url: str = ""
    importing: bool = False
    """An import holds the manifest's place until its last row is in, so nothing can start."""
    upgrading: bool = False
    """Some records may be in an older format. See `maintenance/upgrade.py`."""
    admits_older_writers: bool = False
    """It was upgraded in a store that cannot lock an older release out."""


class _AnyFormat(msgspec.Struct):
    format: int


MANIFESTS = Table("deployment", Manifest)
MANIFEST_KEY = MANIFESTS.key("manifest")


class Deployment:
    def __init__(self, store: Store, salt: str, public_url: str | None) -> None:
        self.store = store
        self._salt = salt.encode()
        self.public_url = public_url

    def link(self, path: str) -> str:
        """The public URL of a path.

        A process that serves no HTTP reads the URL each time, as the API may have moved.
        """
        if self.public_url is not None:
            return self.public_url + path
        return MANIFESTS.decode(self.store.get([MANIFEST_KEY])[MANIFEST_KEY]).public_url + path

    def fingerprint(self, text: str) -> str:
        """A keyed hash that stays the same when keys are rotated."""
        return hmac.digest(self._salt, text.encode(), "sha256").hex()[:32]


def open_deployment(
    store: Store, cipher: Cipher, random: Random, public_url: str | None
) -> Deployment:
    """Set up an empty store, or check that these keys and this release can read it."""
    while True:
        record = store.get([MANIFEST_KEY]).get(MANIFEST_KEY)
        stored = read_manifest(record) if record else Manifest(salts=[])
        check_complete(stored)
        salt = open_salt(stored, cipher) if record else new_token("salt", random)
        if stored.upgrading:
            raise CannotStart("Older data was put in the store during the start. Start again.")
        wanted = replace(
            with_newest_key(stored, salt, cipher), public_url=public_url or stored.public_url
        )
        written = MANIFESTS.encode(MANIFEST_KEY, new_nonce(random), wanted)
        if record is None or wanted != stored:
            change = Change({MANIFEST_KEY: record.version if record else None}, [written])
            if not store.commit([change])[0]:
                continue
            record = written
        guarded = GuardedStore(store, record, partial(_has_salt, salt, cipher))
        return Deployment(guarded, salt, public_url)


def with_newest_key(manifest: Manifest, salt: str, cipher: Cipher) -> Manifest:
    """The manifest as it must be before anything is sealed with the newest key."""
    if any(map(cipher.is_current, manifest.salts)):
        return manifest
    return replace(manifest, salts=[*manifest.salts, cipher.seal(salt)])


def _has_salt(salt: str, cipher: Cipher, manifest: Record) -> bool:
    """Whether the manifest has this salt, the one thing that a deployment keeps for life."""
    for sealed in MANIFESTS.decode(manifest).salts:
        with suppress(CannotUnseal):
            return cipher.unseal(sealed) == salt
    return False


def existing_manifest(store: Store) -> Record:
    """The manifest, for a command that must not set up an empty store."""
    record = store.get([MANIFEST_KEY]).get(MANIFEST_KEY)
    if record is None:
        raise Refusal(
            "store_empty",
            "The store holds no deployment. Set AGENTCRON_STORE as the service has it.",
        )
    check_complete(read_manifest(record))
    return record


def read_manifest(record: Record) -> Manifest:
    """Read the manifest of this format or an older one. A new format may only add to its fields."""
    stored_format = msgspec.json.decode(record.body, type=_AnyFormat).format
    if stored_format > FORMAT_VERSION:
        raise CannotStart(
            f"The store is in format {stored_format}, which is newer than this release's "
            f"format {FORMAT_VERSION}. Upgrade agentcron."
        )
    fields = msgspec.json.decode(record.body) | {"format": FORMAT_VERSION}
    manifest = msgspec.convert(fields, Manifest)
    manifest.upgrading |= stored_format < FORMAT_VERSION
    return manifest


def check_complete(manifest: Manifest) -> None:
    if manifest.importing:
        raise CannotStart(
            "The store holds an unfinished import. If it is still running, wait for it. "
            "Otherwise run `agentcron import` again, which starts it over."
        )


def open_salt(manifest: Manifest, cipher: Cipher) -> str:
    try:
        return [cipher.unseal(salt) for salt in manifest.salts].pop()
    except CannotUnseal:
        raise CannotStart(
            "Wrong key: this data was encrypted with a key that AGENTCRON_SECRET_KEY does not "
            "hold. List every key that has been in use, newest first, separated by commas."
        ) from None
