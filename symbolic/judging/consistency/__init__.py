"""Slips that show without a proof, as a break in what the rest of the draft keeps."""
