"""The `imbalanced` study: whether SMOGN or LDS helps on a table with a skewed target."""
