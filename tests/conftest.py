import pytest

import flowscope as fs

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def cifar():
    return fs.example("cifar10")


def pytest_collection_modifyitems(items):
    """The installs and notebooks are long. At the end they would leave the other workers idle."""
    items.sort(key=lambda item: item.path.parent.name != "project")
