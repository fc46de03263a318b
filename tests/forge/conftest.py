import pytest

from support import gitea, github
from support.plans import crewed
from support.pulls import Team


@pytest.fixture(scope="session")
def gitea_server(tmp_path_factory):
    if not gitea.PROGRAM:
        pytest.skip("`make forges` installs Gitea.")
    with gitea.running(tmp_path_factory.mktemp("gitea")) as server:
        yield server


@pytest.fixture
def on_gitea(gitea_server, repo, monkeypatch):
    return Team(crewed(repo), gitea.Repo(gitea_server, repo), monkeypatch)


@pytest.fixture
def on_github(tmp_path, repo, monkeypatch):
    if not github.DESCRIPTION.exists():
        pytest.skip("`make forges` installs GitHub's description of its API.")
    team = Team(crewed(repo), github.Repo(tmp_path, repo), monkeypatch)
    yield team
    team.forge.close()


@pytest.fixture(params=["gitea", "github"])
def team(request):
    return request.getfixturevalue(f"on_{request.param}")
