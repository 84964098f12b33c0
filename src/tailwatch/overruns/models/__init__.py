"""The recommended model. Its rivals are in `walkforward`."""
