"""Every call that only some operating systems have. `base.py` is the interface, and `system` this one's."""

import sys

from .base import System

system = System()
try:
    if sys.platform in ("linux", "android"):
        from .linux import Linux as _Native
    elif sys.platform == "darwin":
        from .darwin import Darwin as _Native
    elif sys.platform == "win32":
        from .windows import Windows as _Native
    else:
        from .posix import Posix as _Native
    system = _Native()
except ImportError:
    pass  # It is none of these. Files can still be read and compared.
