"""What every layer may import: parameters, limits, number formats and the list of studies."""
