"""Is a model fair in the whole population, and could the missing data overturn that?

Start with `audit`. To choose a way of handling missing values, see `compare`.
"""

from importlib import import_module
from typing import Any

import lazy_loader

# The names are in __init__.pyi. Each is imported on first use, so that importing the package loads no heavy library.
_public, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    return import_module("importlib.metadata").version("fairmiss-stats") if name == "__version__" else _public(name)
