import ctypes
import subprocess
from functools import partial
from itertools import pairwise

import pytest
from benchmarks.messages import V1, V2, crypto, initial
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.capture.crafting import SECOND, START_US, pcap, timed
from tests.decode.naming import answer, datagram, drops, hello, servers

from edgeward.base.errors import UserError
from edgeward.decode.name_reader import NameReader
from edgeward.decode.quic_keys import libcrypto

NAME = ["example.org"]
LONG = hello(before=1500, after=200)
ACK = b"\2\0\0\0\0"


def sent(*packets, **fields):
    return [datagram(packet, 443, **fields) for packet in packets]


@settings(max_examples=40)
@given(st.sampled_from([V1, V2]), st.sets(st.integers(1, len(LONG) - 1), max_size=20), st.data())
def test_shuffled_frames_over_several_initials_give_the_name(version, cuts, data):
    edges = pairwise(sorted({0, 900, len(LONG), *cuts}))
    frames = data.draw(st.permutations([crypto(LONG, a, b) + b"\1\0\0" for a, b in edges]))
    packets = [initial(b"".join(frames[n::3]), number=n, version=version) for n in range(3)]
    reader = NameReader()
    assert (servers(sent(*packets), reader), drops(reader)) == (NAME, {})


@pytest.mark.needs("tshark")
@pytest.mark.parametrize("version", [V1, V2, 0xFF00001D])
def test_the_initials_of_these_tests_are_real_to_tshark(version, tmp_path):
    frames = sent(initial(crypto(hello(b"example.org")), version=version))
    (tmp_path / "q.pcap").write_bytes(pcap(timed(frames)))
    fields = ["-T", "fields", "-e", "tls.handshake.extensions_server_name"]
    output = subprocess.check_output(["tshark", "-r", tmp_path / "q.pcap", *fields], text=True)
    assert output.split() == servers(frames) == NAME


def test_coalesced_packets_are_read():
    halves = (initial(crypto(LONG, *span), size=0) for span in ((0, 900), (900, None)))
    early_data = b"\xd1\0\0\0\1" + bytes(range(60))
    assert servers(sent(bytes(9).join(halves) + early_data)) == NAME


def test_the_first_keys_hold_after_the_server_has_chosen_an_identifier():
    second = initial(ACK + crypto(LONG, 900), b"server", b"12345678", 1)
    assert servers(sent(initial(crypto(LONG, 0, 900)), second)) == NAME


def test_a_retry_brings_new_keys():
    again = [
        initial(crypto(LONG, *s), b"retried", token=b"t" * 40) for s in ((0, 900), (900, None))
    ]
    assert servers(sent(initial(crypto(LONG, 0, 900)), *again)) == NAME


def test_damaged_initials_are_counted_and_spoil_nothing():
    first, second = initial(crypto(LONG, 0, 900)), initial(crypto(LONG, 900), number=1)
    reader = NameReader()
    assert servers(sent(first, second[:-9] + bytes(9), second), reader) == NAME
    assert drops(reader) == {"undecryptable": 1}


def test_a_named_connection_costs_no_more_decryption():
    reply = b"\xc1\0\0\0\1\0\6server".ljust(1200, b"x")
    acknowledgement = initial(ACK, b"server", b"12345678", 1)
    frames = [*sent(initial(crypto(hello()))), *sent(reply, back=True)]
    frames += [bytes(*sent(acknowledgement))] * 1000
    reader = NameReader()
    assert (servers(frames, reader), drops(reader)) == (NAME, {})


@pytest.mark.parametrize("sources", [1, 4000])
def test_a_flood_is_held_to_the_budget_and_starves_no_other_client(sources):
    reader = NameReader()
    if sources > 1:  # then the client needs to have been answered at some time
        servers([datagram(answer(), 53, back=True)], reader)
    junk = bytes(*sent(initial(b"")[:-9] + bytes(9)))
    flood = [junk[:26] + (0x0A000000 + n % sources).to_bytes(4) + junk[30:] for n in range(4000)]
    visits = [sent(initial(crypto(hello())), port=50000 + n)[0] for n in range(20)]
    assert servers(flood + visits, reader, gap_us=10) == NAME * 20
    tried = drops(reader)["undecryptable"]
    assert tried <= (253 if sources == 1 else 1010)
    assert drops(reader)["over_budget"] == 4000 - tried
    later = sent(initial(crypto(hello())), src="10.0.0.0")
    assert servers(later, reader, start_us=START_US + SECOND) == NAME


def test_without_openssl_the_start_is_refused_in_plain_words(monkeypatch):
    libcrypto.cache_clear()
    monkeypatch.setattr(ctypes, "CDLL", partial(lambda load, _: load("absent.so"), ctypes.CDLL))
    with pytest.raises(UserError, match="libssl3"):
        NameReader()
