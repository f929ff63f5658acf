"""The search for one edit that makes an unproved step right."""
