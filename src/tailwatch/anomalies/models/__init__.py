"""The engines that score departures, and the detector that combines them."""
