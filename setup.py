"""Compiles each module of the daemon that has C types in a .pxd file beside it."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

FLAGS = [
    *("-O3", "-g0", "-fno-math-errno", "-fno-trapping-math"),
    # Fused multiply-add would make features differ between Arm and x86-64.
    "-ffp-contract=off",
    # GCC clears a small record with `rep stos`, which is slower than the C library.
    "-fno-builtin-memset",
    # The error paths of bounds checks make small functions look too large to inline.
    *("--param=max-inline-insns-single=1000", "--param=inline-unit-growth=200"),
    "--param=large-function-growth=1000",
]
COMPILED = [
    Extension(
        ".".join(source.relative_to("daemon").with_suffix("").parts),
        [str(source)],
        extra_compile_args=FLAGS,
    )
    for types in sorted(Path("daemon").rglob("*.pxd"))
    if (source := types.with_suffix(".py")).exists()
]
# One copy of Cython's own support code, in place of one in each module: less to build and load.
SHARED = Extension("edgeward._cython", ["daemon/edgeward/_cython.c"], extra_compile_args=["-g0"])

setup(
    options={"build_ext": {"parallel": True}},
    packages=find_packages("daemon") + find_packages("training"),
    package_dir={"": "daemon", "edgeward_training": "training/edgeward_training"},
    ext_modules=cythonize(
        [*COMPILED, SHARED],
        shared_utility_qualified_name=SHARED.name,
        build_dir="build/cython",
        include_path=["daemon"],
        compiler_directives={
            "language_level": 3,
            "annotation_typing": False,
            "infer_types": True,
            "boundscheck": True,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            # Nothing pickles or inspects what is compiled, and the code for that takes memory.
            "auto_pickle": False,
            "binding": False,
        },
    ),
)
