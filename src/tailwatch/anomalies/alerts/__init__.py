"""From scored days to episodes, and from episodes to findings."""
