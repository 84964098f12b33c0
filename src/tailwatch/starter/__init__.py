"""`tailwatch init`: the files that a new report starts from."""
