"""Turn a parameter file into a report: run its notebook, render it, and skip what is fresh."""
