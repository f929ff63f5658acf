"""Readers for the files that hold eigenvalues and data."""
