"""What a draft's names and notation mean: their kinds, their readings and their usual ranges."""
