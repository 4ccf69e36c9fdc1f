import pytest


@pytest.fixture
def survived(request, capsys):
    def report(count):
        with capsys.disabled():
            print(f"\n{request.node.name}: {count} faults survived")

    return report
