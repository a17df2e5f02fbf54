"""Where the templates and the static files are."""

from pathlib import Path


def asset_folder(name: str) -> Path:
    """Returns the folder of that name: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
