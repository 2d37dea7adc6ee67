import pytest

from gpdenoise.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run the command in an empty folder, check its status, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0):
        code = main(["--model", "fast", *args])
        printed = capsys.readouterr()
        assert code == status, printed.err
        return printed

    return run
