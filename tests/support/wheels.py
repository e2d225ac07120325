"""Tiny distributions."""

import io
import tarfile
import zipfile
from importlib.metadata import distribution
from textwrap import dedent


def wheel(name, version, files, requires=(), tag="py3-none-any", requires_python=None):
    """The wheel's file name and its bytes."""
    stem = f"{name.replace('-', '_')}-{version}"
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {one}" for one in requires]
    lines += [f"Requires-Python: {requires_python}"] if requires_python else []
    contents = {
        **{path: dedent(content) if isinstance(content, str) else content for path, content in files.items()},
        f"{stem}.dist-info/METADATA": "\n".join([*lines, ""]),
        f"{stem}.dist-info/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = f"{stem}.dist-info/RECORD"
    contents[record] = "".join(f"{path},,{len(content)}\n" for path, content in contents.items()) + f"{record},,\n"
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in contents.items():
            archive.writestr(zipfile.ZipInfo(path), content)
    return f"{stem}-{tag}.whl", buffer.getvalue()


def sdist(name, version, files):
    stem = f"{name.replace('-', '_')}-{version}"
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, text in {"PKG-INFO": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n", **files}.items():
            content = dedent(text).encode()
            member = tarfile.TarInfo(f"{stem}/{path}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return f"{stem}.tar.gz", buffer.getvalue()


def repacked(name):
    """An installed pure-Python distribution as (version, files, requirements), so that tests need no network."""
    installed = distribution(name)
    own = [file for file in installed.files if file.parts[0] != ".." and not file.parts[0].endswith(".dist-info")]
    files = {str(file): file.read_binary() for file in own if file.suffix != ".pyc"}
    return installed.version, files, installed.requires or ()
