"""From a study to a folder of pages: the book, or a report on anyone's data."""

from capsnb.reporting.builder import build, report, summary_of

__all__ = ["build", "report", "summary_of"]
