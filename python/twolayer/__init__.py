"""Multi-output regression with a learned first layer, as scikit-learn estimators.

Examples
--------
>>> import twolayer
>>> data = twolayer.simulate(samples=100, features=20, outputs=5)
>>> model = twolayer.Auto().fit(data.x, data.y)
>>> model.predict(data.x_new).shape
(100, 5)
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from twolayer._public import *


def __getattr__(name: str) -> Any:
    # Names are imported when they are first asked for. Dask is optional, and the command must not
    # wait for scikit-learn.
    if name == "dask":
        return importlib.import_module("twolayer.dask")
    if not name.startswith("_") or name in ("__all__", "__version__"):
        public = importlib.import_module("twolayer._public")
        globals().update({key: getattr(public, key) for key in [*public.__all__, "__all__"]})
    if name not in globals():
        raise AttributeError(f"module 'twolayer' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__getattr__("__all__"), *globals()})
