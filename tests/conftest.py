import pytest

import flowscope as fs

pytest.register_assert_rewrite("support")


@pytest.fixture(scope="session")
def cifar():
    return fs.example("cifar10")
