"""Where the templates and the static files are."""

from pathlib import Path


def asset_folder(name: str) -> Path:
    """Inside the package when installed from a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / name if (package / name).is_dir() else package.parent / name
