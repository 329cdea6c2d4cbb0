"""The one-file HTML report of `scan --html` and `report`."""

from edgeward.respond.report.data import ReportData
from edgeward.respond.report.page import check_writable, write_report

__all__ = ["ReportData", "check_writable", "write_report"]
