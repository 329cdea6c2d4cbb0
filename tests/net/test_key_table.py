from hypothesis import given
from hypothesis import strategies as st

from edgeward.net.key_table import KeyTable


@given(st.lists(st.integers(0, 2**64 - 1), max_size=200))
def test_every_key_has_its_own_slot_or_was_counted_as_evicted(keys):
    table = KeyTable(32)
    for rank, key in enumerate(keys):
        assert table.claim(key, rank) == table.find(key)
    slots = [slot for key in set(keys) if (slot := table.find(key)) >= 0]
    assert len(slots) == len(set(slots)) == table.claims - table.evictions


def test_a_high_rank_outlasts_any_number_of_newcomers():
    table = KeyTable(16)
    slot = table.claim(0, 10**6)
    for key in range(1, 5000):
        table.claim(key, key)
    assert table.find(0) == slot


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 99), st.booleans()), max_size=200))
def test_one_set_keeps_what_a_dictionary_of_eight_would(steps):
    table, ranks = KeyTable(8), {}
    for number, (key, rank, release) in enumerate(steps):
        rank = 1000 * rank + number  # no ties
        if release and key in ranks:
            table.release(table.find(key))
            del ranks[key]
        else:
            if key not in ranks and len(ranks) == 8:
                del ranks[min(ranks, key=ranks.get)]
            table.claim(key, rank)
            ranks[key] = max(rank, ranks.get(key, 0))
        assert {key for key in range(41) if table.find(key) >= 0} == set(ranks)
