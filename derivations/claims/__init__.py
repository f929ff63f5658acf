"""The claims, a file per topic."""
