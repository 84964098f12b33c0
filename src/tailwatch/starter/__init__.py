"""`tailwatch init`: the files that a new report starts from."""

from tailwatch.starter.files import TO_DO, start

__all__ = ["TO_DO", "start"]
