import shutil

import pytest

from mimir.search.embedder import DEFAULT_MODEL, load_embedder
from mimir.search.model_files import find_model
from tests.search.projects import Project


@pytest.fixture(scope="session")
def model():
    return load_embedder(DEFAULT_MODEL)


@pytest.fixture
def model_folder(model, tmp_path):
    return shutil.copytree(find_model(DEFAULT_MODEL, download=False).folder, tmp_path / "model")


@pytest.fixture(scope="module", params=["with the model", "keywords only"])
def stored(request, model):
    """Gives one project for a whole module, filled with the notes of its first caller."""
    project = Project(model if request.param == "with the model" else None)
    return lambda notes: project if project.documents else project.fill(notes)


@pytest.fixture
def project(model):
    return Project(model)


@pytest.fixture(params=["with the model", "keywords only"])
def either(request, model):
    return Project(model if request.param == "with the model" else None)
