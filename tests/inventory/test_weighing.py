import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgeward.inventory.catalogue import PRODUCTS, DeviceKind
from edgeward.inventory.clues import MAX_CLUES, Clue, add_clue, decode_clues, encode_clues
from edgeward.inventory.identify import STACKS
from edgeward.inventory.products import WEIGHTS, listed
from edgeward.inventory.vendors import tidy, vendor_of
from edgeward.inventory.weighing import weigh

RANDOM, APPLE, ESPRESSIF = "da:a1:19:00:00:01", "f0:18:98:00:00:01", "5c:cf:7f:00:00:01"
# Android poses as a desktop when it checks for a captive portal.
ANDROIDS_CHECK = (
    "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/60.0.3112.32"
    " Safari/537.36"
)


def found(mac=None, router=False, **fields):
    clues = [Clue(field, "DHCP", text) for field, all in fields.items() for text in all.split("|")]
    return {what: finding.value for what, finding in weigh(clues, mac, router).items()}


@pytest.mark.parametrize(
    ("kind", "clues"),
    [
        ("phone", {"mac": RANDOM, "options": "1,121,3,6,15,108,114,119,252"}),
        ("phone", {"dhcp": "android-dhcp-14", "domain": "meethue.com|lifx.co"}),
        ("phone", {"host": "adas-iphone", "domain": "ring.com"}),
        ("tv", {"dhcp": "android-dhcp-11", "host": "android-1f", "model": "BRAVIA 4K"}),
        ("tv", {"options": "1,121,3,6,15,108,114,119,252", "model": "AppleTV11,1"}),
        ("speaker", {"service": "_googlecast._tcp", "model": "Google Nest Mini"}),
        ("computer", {"mac": RANDOM, "dhcp": "MSFT 5.0", "agent": "Spotify/1"}),
        ("computer", {"mac": APPLE, "model": "Mac14,2", "service": "_raop._tcp"}),
        ("other", {"dhcp": "MSFT 5.0", "host": "xboxone"}),
        ("printer", {"host": "brw0011223344aa"}),
        ("plug", {"txt": "_hap._tcp ci=7", "friendly": "Desk lamp"}),
        ("light", {"domain": "lifx.co"}),
        ("speaker", {"maker": "Amazon", "domain": "amazonalexa.com|meethue.com"}),
        (None, {"maker": "Netgear", "dhcp": "udhcp"}),
        (
            None,
            {
                "maker": "Hikvision",
                "dhcp": "android-dhcp-9",
                "agent": "Dalvik/2",
                "host": "pixel-3",
            },
        ),
        ("phone", {"domain": "connectivitycheck.gstatic.com", "agent": ANDROIDS_CHECK}),
        ("computer", {"agent": ANDROIDS_CHECK.replace("60.0.3112.32", "131.0.0.0")}),
        ("computer", {"mac": "52:54:00:12:34:56", "domain": "fonts.googleapis.com"}),
        ("computer", {"serves": "9100", "domain": "deb.debian.org"}),
        ("computer", {"maker": "HP", "stack": "Windows"}),
        ("printer", {"maker": "HP", "serves": "9100"}),
        ("computer", {"host": "garage-pc"}),
        (None, {"maker": "HP"}),
        (None, {"serves": "9100"}),
        (None, {"domain": "lifx.co|fonts.googleapis.com"}),
        ("router", {"router": True}),
        (None, {"mac": APPLE, "stack": "Apple", "domain": "icloud.com", "agent": "CFNetwork/1"}),
        (None, {"mac": RANDOM}),
        (None, {"mac": ESPRESSIF, "domain": "tuyaeu.com"}),
        (None, {"dhcp": "MSFT 5.0", "service": "_ipp._tcp"}),
        (None, {"domain": "lifx.co|ring.com|meethue.com"}),
    ],
)
def test_kind(kind, clues):
    assert found(**clues).get("kind") == kind


def test_the_brand_comes_before_the_maker_of_the_radio():
    assert found(ESPRESSIF)["vendor"] == "Espressif"
    assert found(ESPRESSIF, host="shellyplug-s-1")["vendor"] == "Shelly"


def test_a_random_mac_has_only_the_vendor_that_clues_tell():
    assert vendor_of(RANDOM) is None
    assert "vendor" not in found(RANDOM, domain="icloud.com")
    assert found(RANDOM, host="iphone")["vendor"] == "Apple"


def test_the_name_that_a_person_chose_comes_first():
    clues = [Clue("host", "DHCP", "android-0123456789abcdef"), Clue("host", "mDNS", "den")]
    assert weigh(clues, None, False)["name"].value == "den"
    assert weigh([*clues, Clue("friendly", "fn", "Den TV")], None, False)["name"].value == "Den TV"


@pytest.mark.parametrize(
    ("registered", "shown"),
    [
        ("SAMSUNG ELECTRONICS CO.,LTD", "Samsung"),
        ("Apple, Inc.", "Apple"),
        ("ASRock Incorporation", "ASRock"),
        ("TP-LINK TECHNOLOGIES CO.,LTD.", "TP-Link"),
        ("Raspberry Pi (Trading) Ltd", "Raspberry Pi"),
        ("LG Electronics (Mobile Communications)", "LG"),
    ],
)
def test_vendors_are_tidied(registered, shown):
    assert tidy(registered) == shown


def test_the_knowledge_is_well_formed():
    for product in PRODUCTS.values():
        assert set(product.also.split()) <= set(DeviceKind.__args__)
        for by, _ in WEIGHTS.values():
            assert not getattr(product, by) or not re.search(getattr(product, by), "")
    assert all(re.fullmatch(r"[a-z0-9_-]+(\.[a-z0-9_-]+)+", domain) for domain in listed("domain"))
    assert all(0 < int(port) < 65536 for port in listed("serves") | listed("broadcasts"))
    assert set(listed("stack")) == set(STACKS.values())


CLUES = st.builds(
    Clue,
    st.sampled_from([*WEIGHTS, "domain", "vendor"]),
    st.text("abc", max_size=3),
    st.sampled_from(["iphone", "ring.com", "_ipp._tcp"]) | st.text().filter(str.isprintable),
    st.booleans(),
)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(CLUES, max_size=150))
def test_any_clues_stay_bounded_and_survive_storage(offered):
    clues = []
    for clue in offered:
        add_clue(clues, clue)
    assert len(clues) <= 2 * MAX_CLUES
    assert decode_clues(encode_clues(clues)) == clues
    assert all(finding.basis for finding in weigh(clues, APPLE, False).values())
