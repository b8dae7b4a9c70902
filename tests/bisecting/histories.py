"""Git histories and stand-in releases."""

import shlex
import zipfile

from tests.compare.test_presubmit import git_in


def commit(folder, subject, **files):
    """Return the new commit's hash. `a_mlir` stands for the file a.mlir."""
    folder.mkdir(exist_ok=True)
    if not (folder / ".git").exists():
        git_in(folder, "init", "-qb", "main")
    for name, text in files.items():
        (folder / name.replace("_", ".")).write_text(text)
    git_in(folder, "add", ".")
    git_in(folder, "commit", "--allow-empty", "-qm", subject)
    return git_in(folder, "rev-parse", "HEAD").strip()


def wrapper(program, before="", flags=""):
    return f'#!/bin/sh\n{before}\nexec {shlex.quote(str(program))} "$@" {flags}\n'


def write_wheel(folder, name, version, programs):
    stem = f"{name.replace('-', '_')}-{version}"
    files = {
        **programs,
        f"{stem}.dist-info/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}",
        f"{stem}.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{stem}.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{stem}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o100755 << 16
            wheel.writestr(member, text)
