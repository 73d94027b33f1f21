"""Figures, widgets and cell displays, in one style."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, ["style"])  # For `from crowdanom_utils import style`.
