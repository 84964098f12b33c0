"""The engines, how their scores are scaled, and the two methods built from them."""
