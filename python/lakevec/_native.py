"""Loads the engine, together with its private copy of Arrow."""

import ctypes
import importlib
import os
import sys
from typing import Any

_ANY_ARROW_SYMBOL = "_ZN5arrow12GetBuildInfoEv"


def _load() -> Any:
    flags = sys.getdlopenflags()
    private = flags & ~os.RTLD_GLOBAL
    # An Arrow that was loaded globally would capture the engine's calls. Deep binding prevents
    # that, but it also bypasses a preloaded allocator, so it is used only when it must be.
    if hasattr(ctypes.CDLL(None), _ANY_ARROW_SYMBOL):
        private |= os.RTLD_DEEPBIND
    # Binding now leaves nothing for an Arrow that is loaded later to capture.
    sys.setdlopenflags(private & ~os.RTLD_LAZY | os.RTLD_NOW)
    try:
        return importlib.import_module("lakevec._core")
    finally:
        sys.setdlopenflags(flags)


core = _load()
