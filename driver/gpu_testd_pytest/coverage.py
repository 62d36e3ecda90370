"""Keeps pytest-cov's data whole when a session has several processes, of which some crash."""

from __future__ import annotations

import os
from typing import Any

import pytest


def plugin_of(config: pytest.Config) -> Any:
    """None unless coverage is being measured."""
    plugin = config.pluginmanager.get_plugin("_cov")
    return plugin if getattr(plugin, "cov_controller", None) is not None else None


def keep_earlier_data(options: Any) -> None:
    options.cov_append = True


def follow_fork(config: pytest.Config) -> None:
    """Before version 7 the plugin names its file once, and takes a fork for one that a case has made."""
    if plugin := plugin_of(config):
        plugin.pid = os.getpid()
        plugin.cov_controller.cov._data._suffix = True


def save(config: pytest.Config) -> None:
    if plugin := plugin_of(config):
        measure = plugin.cov_controller.cov
        # Under sys.monitoring, new lines of a function that has run before do not count as activity.
        measure._collector._activity = lambda: True
        measure.save()


def leave_report_to_closer(config: pytest.Config) -> None:
    """The process adds its data to the others', and does not judge the sum."""
    if plugin := plugin_of(config):
        vars(plugin.options).update(cov_report={}, cov_fail_under=None)
