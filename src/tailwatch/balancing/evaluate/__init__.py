"""Frames that describe the target, score the methods and judge whether balancing helps."""
