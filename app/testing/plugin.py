"""The update switch for pytest, which loads this wherever flowscope is installed."""

from __future__ import annotations

import os
from typing import Any

from . import _SWITCH


def pytest_addoption(parser: Any) -> None:
    parser.addoption(
        "--flowscope-update", action="store_true", help="write flowscope's golden files, do not check them"
    )


def pytest_configure(config: Any) -> None:
    if config.getoption("--flowscope-update") and os.environ.get(_SWITCH) != "1":
        os.environ[_SWITCH] = "1"
        config.add_cleanup(lambda: os.environ.pop(_SWITCH, None))
