"""Figures, the report and the dashboard."""
