"""Least-squares problems given by their data."""
