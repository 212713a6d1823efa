import zipfile

import pytest


@pytest.fixture
def wheels(tmp_path):
    """A folder from which pip can install the package `greeting`."""
    content = {
        "greeting.py": "TEXT = 'hello'\n",
        "greeting-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n",
        "greeting-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "greeting-1.dist-info/RECORD": "",
    }
    (folder := tmp_path / "wheels").mkdir()
    with zipfile.ZipFile(folder / "greeting-1-py3-none-any.whl", "w") as wheel:
        for name, text in content.items():
            wheel.writestr(name, text)
    return folder
