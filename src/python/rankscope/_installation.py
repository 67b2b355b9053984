"""Where the native libraries are."""

from pathlib import Path


def find_library(name: str) -> str:
    """The package is in PREFIX/lib/rankscope/python, or else in PREFIX/lib/pythonX.Y/site-packages."""
    holder = Path(__file__).resolve().parents[2]
    places = (holder / name, holder.parents[1] / "lib" / "rankscope" / name)
    return next((str(place) for place in places if place.exists()), name)
