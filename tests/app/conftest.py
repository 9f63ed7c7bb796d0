import pytest

from flowscope.cli import main


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    def run(*arguments):
        with pytest.raises(SystemExit) as exit:
            main(arguments)
        return exit.value.code, *capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    return run
