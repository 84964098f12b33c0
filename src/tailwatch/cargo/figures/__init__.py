"""Result frames as charts."""
