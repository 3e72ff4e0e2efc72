"""An editable install finds any folder, so only this shows what `pip install .` would lack."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_every_folder_of_code_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([package, *file.parent.relative_to(ROOT / folder).parts])
        for package, folder in listed["package-dir"].items()
        for file in (ROOT / folder).rglob("*.py")
    }
    assert found == set(listed["packages"])
