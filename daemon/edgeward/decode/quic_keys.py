"""Decryption of a QUIC client's Initial packets, whose keys are public. Compiled.

RFC 9001 and RFC 9369 give the keys. Each connection has its own, so the cost is in setting them:
OpenSSL's libcrypto, called directly, does that in a quarter of the time that its wrappers take.
"""

from __future__ import annotations

import ctypes
from functools import cache
from typing import Any

import cython
from cython.cimports.edgeward.decode.quic_keys import (
    BLOCK_BYTES,
    IV_BYTES,
    LARGEST_PACKET,
    SECRET_BYTES,
    SET_TAG,
    CipherControl,
    CipherFinal,
    CipherInit,
    CipherUpdate,
    HmacFinal,
    HmacInit,
    HmacUpdate,
)
from cython.cimports.edgeward.decode.spans import Span, holds, span, u8, u32
from cython.cimports.libc.string import memcpy

from edgeward.base.errors import UserError


def label(name: bytes, size: int) -> bytes:
    """What TLS 1.3's HKDF-Expand-Label hashes, for no context and one block of output."""
    name = b"tls13 " + name
    return size.to_bytes(2, "big") + bytes([len(name)]) + name + b"\0\1"


CLIENT_IN = cython.declare(bytes, label(b"client in", 32))
# A salt, and the labels of the key, the IV and the header's key.
SCHEMES = cython.declare(tuple)
SCHEMES = tuple(
    (bytes.fromhex(salt), label(v + b" key", 16), label(v + b" iv", 12), label(v + b" hp", 16))
    for salt, v in (
        ("afbfec289993d24c9e9786f19c6111e04390a899", b"quic"),  # draft 29
        ("c3eef712c72ebb5a11a7d2432bb46365bef9f502", b"quic"),  # draft 23
        ("38762cf7f55934b34d179ae6a4c80cadccbb7f0a", b"quic"),  # version 1
        ("0dede3def700a6db819381be6e269dcbf9bd2ed9", b"quicv2"),
    )
)


@cache
def libcrypto() -> ctypes.CDLL:
    try:
        return ctypes.CDLL("libcrypto.so.3")
    except OSError:
        raise UserError("OpenSSL 3 is missing; install it (libssl3 on Debian)") from None


def text(constant: bytes) -> Span:
    return span(cython.cast(cython.p_uchar, constant), len(constant))


def check(outcome: int) -> int:
    if outcome != 1:
        raise RuntimeError("libcrypto has failed")
    return 0


class InitialCipher:
    """Use `initial_cipher`: the library's contexts are made once, and never freed."""

    def __init__(self) -> None:
        library = libcrypto()

        def make(name: str, *arguments: object) -> Any:
            function = library[name]
            function.restype = ctypes.c_void_p
            if not (made := function(*arguments)):
                raise RuntimeError(f"libcrypto's {name} has failed")
            return made

        def place(name: str) -> Any:
            return ctypes.cast(library[name], ctypes.c_void_p).value

        at = cython.declare(cython.size_t[7])
        calls = "HMAC_Init_ex HMAC_Update HMAC_Final EVP_CipherInit_ex EVP_CipherUpdate"
        at = list(map(place, f"{calls} EVP_CipherFinal_ex EVP_CIPHER_CTX_ctrl".split()))
        self.hmac_init = cython.cast(HmacInit, at[0])
        self.hmac_update = cython.cast(HmacUpdate, at[1])
        self.hmac_final = cython.cast(HmacFinal, at[2])
        self.cipher_init = cython.cast(CipherInit, at[3])
        self.cipher_update = cython.cast(CipherUpdate, at[4])
        self.cipher_final = cython.cast(CipherFinal, at[5])
        self.cipher_control = cython.cast(CipherControl, at[6])

        at[0], at[1] = make("HMAC_CTX_new"), make("EVP_MD_fetch", None, b"SHA256", None)
        self.hmac = cython.cast(cython.p_void, at[0])
        digest = cython.cast(cython.p_void, at[1])
        check(self.hmac_init(self.hmac, b"", 0, digest, cython.NULL))
        for i, mode in enumerate((b"AES-128-ECB", b"AES-128-GCM")):
            at[i] = make("EVP_CIPHER_CTX_new")
            cipher = ctypes.c_void_p(make("EVP_CIPHER_fetch", None, mode, None))
            check(
                library.EVP_CipherInit_ex(ctypes.c_void_p(at[i]), cipher, None, None, None, 1 - i)
            )
        self.masker = cython.cast(cython.p_void, at[0])
        self.sealer = cython.cast(cython.p_void, at[1])
        self.iv: Any
        self.plain: Any

    def decrypt(self, packet: Span, number_at: int, identifier: Span) -> Span:
        """The packet's frames, valid until the next call. Their size is -1 if no key fits."""
        version, size = u32(packet, 1), -1
        first, last = 0, 2  # other versions borrow their keys from one of these
        if version in (1, 0x6B3343CF):
            first = last = 2 if version == 1 else 3
        if holds(packet, number_at, 4 + BLOCK_BYTES) and packet.size <= LARGEST_PACKET:
            while size < 0 and first <= last:
                self.derive(first, identifier)
                size = self.unseal(packet, number_at)
                first += 1
        return span(self.plain, size)

    def derive(self, scheme: int, identifier: Span) -> int:
        salt, key_label, iv_label, header_label = SCHEMES[scheme]
        secret = cython.declare(cython.uchar[32])
        key = cython.declare(cython.uchar[32])
        same = span(cython.NULL, 0)
        self.sign(text(salt), identifier, secret)
        self.sign(span(secret, SECRET_BYTES), text(CLIENT_IN), secret)
        self.sign(span(secret, SECRET_BYTES), text(iv_label), self.iv)
        self.sign(same, text(key_label), key)
        check(self.cipher_init(self.sealer, cython.NULL, cython.NULL, key, cython.NULL, 0))
        self.sign(same, text(header_label), key)
        return check(self.cipher_init(self.masker, cython.NULL, cython.NULL, key, cython.NULL, 1))

    def sign(self, key: Span, message: Span, out: Any) -> int:
        """HMAC with SHA-256. With a null key, the last one stays."""
        check(self.hmac_init(self.hmac, key.start, key.size, cython.NULL, cython.NULL))
        check(self.hmac_update(self.hmac, message.start, message.size))
        return check(self.hmac_final(self.hmac, out, cython.NULL))

    def unseal(self, packet: Span, number_at: int) -> Any:
        """Gives the size of the frames, or -1 if the packet's tag shows the keys to be wrong."""
        mask = cython.declare(cython.uchar[32])
        made, plain = 0, cython.cast(cython.p_uchar, self.plain)
        count, sample = cython.address(made), packet.start + number_at + 4
        check(self.cipher_update(self.masker, mask, count, sample, BLOCK_BYTES))
        memcpy(plain, packet.start, number_at)
        plain[0] ^= mask[0] & 15
        size = (plain[0] & 3) + 1
        for i in range(size):
            plain[number_at + i] = u8(packet, number_at + i) ^ mask[1 + i]
            self.iv[IV_BYTES - size + i] ^= plain[number_at + i]
        end = number_at + size
        size = packet.size - BLOCK_BYTES - end
        check(self.cipher_init(self.sealer, cython.NULL, cython.NULL, cython.NULL, self.iv, 0))
        check(self.cipher_update(self.sealer, cython.NULL, count, plain, end))
        check(self.cipher_update(self.sealer, plain, count, packet.start + end, size))
        check(self.cipher_control(self.sealer, SET_TAG, BLOCK_BYTES, packet.start + end + size))
        return size if self.cipher_final(self.sealer, mask, count) == 1 else -1


@cache
def initial_cipher() -> InitialCipher:
    """All readers share it, as no call lets go of Python's lock."""
    return InitialCipher()
