import pytest
from tests.support import EDGEWARD, edgeward

from edgeward_training.lab.network import Lab


@pytest.mark.parametrize(
    ("arguments", "mend"),
    [
        (["unblock"], "give addresses, --all or --remove-tables"),
        (["unblock", "10.0.0.1", "--all"], "give addresses, --all or --remove-tables"),
        (["allow", "--remove"], "needs an address"),
        (["allow", "my-laptop"], "write it like 192.168.1.20"),
        (["allow", "10.0.0.1"], "no daemon is running"),
        (["blocks"], "no daemon is running"),
    ],
)
def test_a_mistake_is_one_line_with_its_mend(tmp_path, arguments, mend):
    result = edgeward(*arguments, "--state-dir", tmp_path)
    assert result.returncode == 2
    (line,) = result.stderr.splitlines()
    assert mend in line


@pytest.mark.root
@pytest.mark.needs("setpriv", "nft")
def test_removing_the_tables_without_the_privilege_says_so():
    powerless = ["setpriv", "--bounding-set=-net_admin", *EDGEWARD]
    with Lab() as lab:
        result = lab.gateway.run(*powerless, "unblock", "--remove-tables", check=False)
    assert result.returncode == 2
    assert "needs root or CAP_NET_ADMIN" in result.stderr
