"""rpa-lab's results as pandas frames. The names in `__all__` are public, and keep working.

Each function reads `workspace`, which by default is `RPA_HOME`, or else `.rpa` in the current folder.
"""

from rpa_core.types.errors import UserError
from rpa_lab.frames import compare, item_scores, leaderboard, query, training_steps

__all__ = ["UserError", "compare", "item_scores", "leaderboard", "query", "training_steps"]
