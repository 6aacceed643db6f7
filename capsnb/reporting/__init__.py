"""From a study to a folder of pages: the book, or a report on anyone's data."""

from capsnb import released
from capsnb.reporting.builder import build, report
from capsnb.reporting.steps import built_summary, current_summary

__getattr__ = released.old_names(__name__)

__all__ = ["build", "built_summary", "current_summary", "report"]
