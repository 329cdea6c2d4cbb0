import sys

import click
import pytest
from benchmarks.timing import Cost, cost, share_row

pytestmark = pytest.mark.needs("time")


def test_cost_counts_a_childs_cpu_and_only_the_commands_own_memory():
    script = "import time\nheld = b'x' * 50_000_000\nwhile time.process_time() < 0.1: pass"
    used = cost(lambda folder: ["sh", "-c", '"$@"; true', "sh", sys.executable, "-c", script])
    assert used.cpu_s >= 0.08
    assert 50 < used.peak_mb < 80
    assert cost(lambda folder: ["true"]).peak_mb < 10


def test_a_failed_command_gives_no_figure():
    with pytest.raises(click.ClickException, match="false failed"):
        cost(lambda folder: ["false"])


@pytest.mark.parametrize(("our_cpu_s", "met"), [(1.0, True), (1.1, False)])
def test_a_goal_is_a_share_of_the_peers_cpu(our_cpu_s, met):
    assert share_row("", Cost(our_cpu_s, 0, 0), "peer", Cost(2, 0, 0), 2).met is met
