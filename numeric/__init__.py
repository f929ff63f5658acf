"""Algorithms over the lambdified formulas: averaging, root finding, convolution."""
