"""What the studies are built from: their base classes, and the handling of what a user adds."""
