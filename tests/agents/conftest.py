import pytest

from support.project import Project


@pytest.fixture
def project(repo):
    return Project(repo, "ada,bo,cy")
