"""Running the notebooks, and collecting their figures."""
