cimport cython
from libc.stdint cimport int64_t, uint8_t

from edgeward.decode.spans cimport Span

cdef enum:
    LARGEST_PACKET = 65536
    SECRET_BYTES = 32
    IV_BYTES = 12
    BLOCK_BYTES = 16  # also the size of a key, and of the tag that ends a packet
    SET_TAG = 0x11  # EVP_CTRL_AEAD_SET_TAG

# As in OpenSSL's hmac.h and evp.h. Each gives 1 if it worked.
ctypedef int (*HmacInit)(void* context, const void* key, int size, void* digest, void* engine) noexcept
ctypedef int (*HmacUpdate)(void* context, const uint8_t* data, size_t size) noexcept
ctypedef int (*HmacFinal)(void* context, uint8_t* out, unsigned* size) noexcept
ctypedef int (*CipherInit)(
    void* context, void* cipher, void* engine, const uint8_t* key, const uint8_t* iv, int encrypt
) noexcept
ctypedef int (*CipherUpdate)(void* context, uint8_t* out, int* made, const uint8_t* data, int size) noexcept
ctypedef int (*CipherFinal)(void* context, uint8_t* out, int* made) noexcept
ctypedef int (*CipherControl)(void* context, int command, int size, const void* value) noexcept


@cython.final
cdef class InitialCipher:
    cdef HmacInit hmac_init
    cdef HmacUpdate hmac_update
    cdef HmacFinal hmac_final
    cdef CipherInit cipher_init
    cdef CipherUpdate cipher_update
    cdef CipherFinal cipher_final
    cdef CipherControl cipher_control
    cdef void* hmac
    cdef void* masker
    cdef void* sealer
    cdef uint8_t iv[<int>SECRET_BYTES]
    cdef uint8_t plain[<int>LARGEST_PACKET]

    @cython.locals(version=int64_t, first=int, last=int, size=int64_t)
    cdef Span decrypt(self, Span packet, int64_t number_at, Span identifier) except *
    cdef int derive(self, int scheme, Span identifier) except -1
    cdef int sign(self, Span key, Span message, uint8_t* out) except -1
    @cython.locals(made=int, size=int64_t, end=int64_t, i=int64_t)
    cdef int64_t unseal(self, Span packet, int64_t number_at) except -2


cdef Span text(bytes constant) noexcept
cdef int check(int outcome) except -1
