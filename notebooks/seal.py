"""`make seal`: mark the studies' notebooks, without their outputs, as the ones that are shipped."""

import json

import nbformat

from tailwatch.build.notebook import read, seal, strip
from tailwatch.common.registry import STUDIES

for study in STUDIES.values():
    notebook = read(study.notebook)
    notebook["metadata"]["tailwatch"] = seal(notebook)
    strip(notebook)
    nbformat.write(nbformat.reads(json.dumps(notebook), as_version=4), study.notebook)
