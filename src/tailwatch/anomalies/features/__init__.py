"""What each count was expected to be, and how far it departed from that."""
