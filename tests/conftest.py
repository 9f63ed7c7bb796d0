import pytest

import flowscope as fs

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption("--update-golden", action="store_true", help="rewrite the golden files instead of checking them")


@pytest.fixture(scope="session")
def cifar():
    return fs.example("cifar10")
