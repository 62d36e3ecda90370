"""What pytest loads. The plugin changes none of pytest's arguments, and takes itself out of the environment."""

from __future__ import annotations

import os
import sys

import pytest

from . import tracer
from .link import Link
from .session import Session


def leave_environment(added: list[list[str]]) -> None:
    """The driver put an item last in each of these variables, after that separator."""
    for name, separator in added:
        earlier, _, own = os.environ.pop(name, "").rpartition(separator)
        if earlier:
            os.environ[name] = earlier
        if name == "PYTHONPATH" and own in sys.path:
            sys.path.remove(own)


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    link = Link()
    leave_environment(link.settings["added"])
    if tracer.is_loaded():
        from . import tracing

        tracing.start(pluginmanager)
    pluginmanager.register(Session(link), "gpu-testd")
