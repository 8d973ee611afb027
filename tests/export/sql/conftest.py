"""Connections to the databases in which the SQL export is run."""

import os

import pytest
from fixtures.sql_engines import DATABASES, URL_VARIABLES


@pytest.fixture(scope="session")
def connections():
    """The open databases by engine name, shared by all tests of one process."""
    databases = {}
    yield databases
    for database in databases.values():
        database.close()


@pytest.fixture
def database(engine, connections):
    """The database called `engine`, in a time zone other than UTC. Skips if it has no server."""
    variable = URL_VARIABLES.get(engine)
    if variable and variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    if engine not in connections:
        connections[engine] = DATABASES[engine]()
    connections[engine].reset_session()
    return connections[engine]
