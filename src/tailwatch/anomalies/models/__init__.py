"""From counts to expected counts, from those to p-values, and from those to episodes."""
