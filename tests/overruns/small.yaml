study: overruns
title: Project overruns, small
simulation:
  size: 5000
recommended:
  trees: 20
reference:
  trees: 30
