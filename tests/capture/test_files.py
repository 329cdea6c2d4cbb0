import gzip
from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st
from tests.support import ROOT

from edgeward.capture.files import CaptureFile
from edgeward.errors import UserError
from edgeward.flows.decode import Decoder

SAMPLE = gzip.decompress((ROOT / "demo/attacks.pcap.gz").read_bytes())[:4000]


@given(st.dictionaries(st.integers(0, 3999), st.integers(0, 255)), st.integers(0, 4000))
def test_damage_gives_a_clear_error_or_accounts_for_every_frame(tmp_path_factory, changes, size):
    path = tmp_path_factory.getbasetemp() / "damaged.pcap"
    path.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(SAMPLE[:size])))
    decoder, capture = Decoder(), CaptureFile(path)
    with suppress(UserError):
        decoded = sum(len(decoder.decode(batch)) for batch in capture)
        assert decoded + sum(decoder.skipped().values()) == capture.packets
