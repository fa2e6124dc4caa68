"""The HTML report's charts, as the JSON that plotly.js draws.

The charts are plain dictionaries because importing Plotly's Python classes, and validating against
them, takes longer than all the rest of the report.
"""
