from tests.assets.conftest import empty_registry, lab, team

__all__ = ["empty_registry", "lab", "team"]
