"""Trees of Debian packages, for the benchmarks' peers and the proofs of the install."""

import shutil
import subprocess
from collections.abc import Sequence
from functools import cache
from pathlib import Path


@cache
def archive() -> str:
    """The Debian mirror that this machine already uses."""
    query = [
        "apt-get",
        "indextargets",
        "--format",
        "$(REPO_URI)",
        "Origin: Debian",
        "Label: Debian",
    ]
    mirrors = subprocess.run(query, capture_output=True, text=True, check=True).stdout.split()
    if not mirrors:
        raise RuntimeError("apt knows no Debian mirror; run `apt-get update` on a Debian machine")
    return mirrors[0]


def unpack_tree(
    folder: Path,
    release: str,
    packages: Sequence[str],
    *,
    options: Sequence[str] = ("--variant=extract",),
    sources: Sequence[str] = (),
) -> Path:
    """Fills a folder with packages and their dependencies, unless it already has just these."""
    recipe = [*options, f"--include={','.join(packages)}", release]
    stamp = folder / "recipe"
    if not (stamp.exists() and stamp.read_text() == " ".join(recipe)):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        mirrors = [f"deb {archive()} {release} main", *sources]
        subprocess.run(["mmdebstrap", "--quiet", *recipe, folder, *mirrors], check=True)
        stamp.write_text(" ".join(recipe))
    return folder
