import pytest

BACKEND = """
import pathlib, zipfile

def build_wheel(folder, config_settings=None, metadata_directory=None):
    source = pathlib.Path("src/NAME.py").read_text()
    assert "does not build" not in source
    with zipfile.ZipFile(f"{folder}/NAME-9.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("NAME.py", source)
        wheel.writestr("NAME-9.0.dist-info/METADATA", "Metadata-Version: 2.1\\nName: NAME\\nVersion: 9.0\\n")
        wheel.writestr("NAME-9.0.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr("NAME-9.0.dist-info/RECORD", "NAME.py,,\\n")
    return "NAME-9.0-py3-none-any.whl"
"""
PROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]

[project]
name = "NAME"
version = "9.0"
"""


@pytest.fixture
def make_project():
    """Makes `folder` a project that builds src/NAME.py with no build tool from any index."""

    def make(folder, name):
        (folder / "src").mkdir(parents=True)
        (folder / "backend.py").write_text(BACKEND.replace("NAME", name))
        (folder / "pyproject.toml").write_text(PROJECT.replace("NAME", name))

    return make
