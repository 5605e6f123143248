"""Scripts with one planted problem each, for advice.py. The `tuned` variant has the remedy."""
