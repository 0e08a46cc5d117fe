"""Chromium, with its network switched off."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver

_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync"
)


def program(name):
    """A test that needs it is skipped without it, except in CI."""
    return shutil.which(name) or (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}")


@contextmanager
def offline_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    for flag in _FLAGS.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver"))) as browser:
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        yield browser
