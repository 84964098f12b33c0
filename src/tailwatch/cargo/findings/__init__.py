"""Result frames in words: computed sentences, table layouts and method checks."""
