"""A student's own manual.py, beside her script, comes before our package of that name."""

import contextlib
import importlib.util
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path

_OURS = Path(__file__).parents[1] / "manual" / "__init__.py"


def _is_shadowed() -> bool:
    if "manual" in sys.modules:
        origin = getattr(sys.modules["manual"], "__file__", None)
    else:
        origin = getattr(importlib.util.find_spec("manual"), "origin", None)
    return _OURS.is_file() and Path(origin or "").resolve() != _OURS.resolve()


@contextlib.contextmanager
def our_manual() -> Iterator[None]:
    """Inside, `manual` is ours. Its modules stay loaded, so later imports of them find ours too."""
    if not _is_shadowed():
        yield
        return
    hers = sys.modules.get("manual")
    spec = importlib.util.spec_from_file_location("manual", _OURS)
    assert spec is not None
    package = sys.modules["manual"] = importlib.util.module_from_spec(spec)
    try:
        for module in pkgutil.iter_modules(package.__path__):
            setattr(package, module.name, importlib.import_module(f"manual.{module.name}"))
        yield
    finally:
        sys.modules.pop("manual", None)
        if hers is not None:
            sys.modules["manual"] = hers
