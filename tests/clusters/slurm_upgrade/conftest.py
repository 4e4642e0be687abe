import pytest


@pytest.fixture(autouse=True)
def logs_on_failure(site):
    yield
    site.show_logs()
