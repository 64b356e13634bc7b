"""Libraries that stand in for parts of libc in a process under test."""

import os
import subprocess
from pathlib import Path


def preloading(source: str, library: Path, *flags: str) -> dict[str, str]:
    """Compiles a C file of this folder, and returns the environment that loads it."""
    draft = library.with_suffix(".new")  # a running process may have the last one mapped
    subprocess.run(["cc", "-D_GNU_SOURCE", "-shared", "-fPIC", *flags, "-o", draft, Path(__file__).with_name(source)],
                   check=True)
    draft.chmod(0o755)
    draft.replace(library)
    return {"LD_PRELOAD": str(library),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
