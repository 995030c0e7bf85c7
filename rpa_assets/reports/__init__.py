"""What people read: the HTML report, and the tables and plots that Dagster's UI shows."""

from rpa_assets.reports.markdown import curve_markdown, leaderboard_markdown, nightly_markdown, sparklines
from rpa_assets.reports.page import write_report

__all__ = ["curve_markdown", "leaderboard_markdown", "nightly_markdown", "sparklines", "write_report"]
