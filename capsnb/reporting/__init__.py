"""From a study to a folder of pages: the book, or a report on anyone's data."""

from capsnb.reporting.builder import build, report
from capsnb.reporting.steps import built_summary, summary_of

__all__ = ["build", "built_summary", "report", "summary_of"]
