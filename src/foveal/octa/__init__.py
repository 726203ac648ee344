"""En face angiograms.

SciPy and scikit-image are imported by their top names, which defers the slow part to first use.
"""
