from tests.assets.conftest import empty_registry, lab, team, users_database

__all__ = ["empty_registry", "lab", "team", "users_database"]
