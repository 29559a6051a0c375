"""Array building blocks. Each works on one run, and on many along a trailing run axis."""
