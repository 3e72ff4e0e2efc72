import re

import pytest

from agentcron.adapters.cipher import AesGcmCipher
from agentcron.core.ports.cipher import CannotUnseal

SEALED_BEFORE = "sealed:1:e05d84df4202:2EzSRDO0V3SKtg9_VLHHFAzx9JEnc2mMQW3X_ZhK-78="


@pytest.mark.parametrize("text", ["", "a secret", "é\0😀:" * 1000], ids=["empty", "plain", "odd"])
def test_text_comes_back_and_never_looks_the_same(text):
    first, second = AesGcmCipher(["key"]).seal(text), AesGcmCipher(["key"]).seal(text)
    assert re.fullmatch(r"sealed:1:[0-9a-f]{12}:[\w=-]+", first)
    assert first != second
    assert AesGcmCipher(["key"]).unseal(first) == text


def test_the_stored_format_does_not_change():
    assert AesGcmCipher(["key"]).unseal(SEALED_BEFORE) == "kept"


def test_rotation_seals_with_the_new_key_and_still_opens_the_old():
    old, rotating, new = AesGcmCipher(["old"]), AesGcmCipher(["new", "old"]), AesGcmCipher(["new"])
    assert rotating.unseal(old.seal("x")) == new.unseal(rotating.seal("x")) == "x"
    assert rotating.is_current(new.seal("x"))
    assert not rotating.is_current(old.seal("x"))
    with pytest.raises(CannotUnseal, match="None of the keys"):
        new.unseal(old.seal("x"))


def test_any_altered_or_cut_text_is_refused():
    cipher = AesGcmCipher(["key"])
    sealed = cipher.seal("hi")
    for index, letter in enumerate(sealed):
        for other in {"A", "é", ":", "!"} - {letter}:
            with pytest.raises(CannotUnseal):
                cipher.unseal(sealed[:index] + other + sealed[index + 1 :])
        with pytest.raises(CannotUnseal):
            cipher.unseal(sealed[:index])


@pytest.mark.parametrize("keys", [[], ["key", ""], "one string"])
def test_unfit_keys_are_refused(keys):
    with pytest.raises(ValueError, match="list of one or more keys"):
        AesGcmCipher(keys)
