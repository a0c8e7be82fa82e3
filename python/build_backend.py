"""Builds the wheel and the source archive, for pip (PEP 517) and for `./dev package`.

It needs only the standard library, so `pip install` works on a cluster that cannot reach a package index, and the
released wheels are made from the very binaries that are in the tarballs.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
(VERSION,) = re.findall(r"project\(gpuwhy VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text(encoding="utf-8"))
NAME = f"gpuwhy-{VERSION}"

METADATA = (
    f"""\
Metadata-Version: 2.1
Name: gpuwhy
Version: {VERSION}
Summary: Says why a GPU job is slow, and what to try
License: Apache-2.0
Requires-Python: >=3.9
Classifier: Environment :: GPU
Classifier: Operating System :: POSIX :: Linux
Classifier: Programming Language :: Python :: 3
Classifier: Topic :: System :: Monitoring
Classifier: Typing :: Typed
Description-Content-Type: text/markdown

""".encode()
    + (ROOT / "README.md").read_bytes()
)


def files_under(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file's name within the folder, and its path. Links are followed, since a wheel cannot hold one."""
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for path in (Path(parent, name) for name in sorted(names)):
            yield path.relative_to(folder).as_posix(), path


def write_wheel(prefix: Path, platform: str, folder: Path) -> str:
    """`prefix` is what `cmake --install` made. pip puts its binary on PATH, and the rest beside that."""
    paths = {f"gpuwhy/{name}": path for name, path in files_under(ROOT / "python/gpuwhy")}
    paths[f"{NAME}.data/scripts/gpuwhy"] = prefix / "bin/gpuwhy"
    paths |= {f"{NAME}.data/data/share/{name}": path for name, path in files_under(prefix / "share")}
    paths[f"{NAME}.dist-info/LICENSE"] = ROOT / "LICENSE"
    contents = {name: path.read_bytes() for name, path in paths.items()}
    contents[f"{NAME}.dist-info/METADATA"] = METADATA
    tag = f"py3-none-{platform}"
    description = f"Wheel-Version: 1.0\nGenerator: gpuwhy\nRoot-Is-Purelib: false\nTag: {tag}\n"
    contents[f"{NAME}.dist-info/WHEEL"] = description.encode()

    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for name, content in contents.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        rows.writerow([name, f"sha256={digest}", len(content)])
    rows.writerow([f"{NAME}.dist-info/RECORD", "", ""])
    contents[f"{NAME}.dist-info/RECORD"] = record.getvalue().encode()

    wheel_name = f"{NAME}-{tag}.whl"
    with zipfile.ZipFile(folder / wheel_name, "w") as wheel:
        for name, content in contents.items():
            entry = zipfile.ZipInfo(name)
            is_program = name in paths and os.access(paths[name], os.X_OK)
            entry.external_attr = (0o100755 if is_program else 0o100644) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None) -> str:
    """For this machine only. If a compiler or a library is missing, `dev` says how to install it."""
    built = subprocess.run(["bash", ROOT / "dev", "build"], env=os.environ | {"GPUWHY_NO_APT": "1"})
    if built.returncode != 0:
        sys.exit("gpuwhy could not be built; the lines above say why.")
    with tempfile.TemporaryDirectory() as prefix:
        subprocess.run(["cmake", "--install", ROOT / "build", "--strip", "--prefix", prefix], check=True)
        return write_wheel(Path(prefix), re.sub(r"[-.]", "_", sysconfig.get_platform()), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """The files that git tracks."""
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")[:-1]
    with tarfile.open(Path(sdist_directory, f"{NAME}.tar.gz"), "w:gz") as archive:
        for name in names:
            archive.add(ROOT / name, f"{NAME}/{name}")
        entry = tarfile.TarInfo(f"{NAME}/PKG-INFO")
        entry.size = len(METADATA)
        archive.addfile(entry, io.BytesIO(METADATA))
    return f"{NAME}.tar.gz"


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit("usage: build_backend.py PREFIX PLATFORM_TAG FOLDER")
    write_wheel(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
