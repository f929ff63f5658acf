"""The version, where every layer can read it."""

__version__ = "2.0.0"
