"""HTML pages. They hold no script and fetch nothing, and the templates escape all text."""

from covey.report.page import notebook_summary, report_page

__all__ = ["notebook_summary", "report_page"]
