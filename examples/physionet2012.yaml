# Get sets A and B and their outcomes from https://physionet.org/content/challenge-2012/,
# and save the four files in data/ beside this file.
name: "PhysioNet 2012: death in hospital"
description: >-
  The first 48 hours of 8,000 stays in intensive care, from the PhysioNet/Computing in Cardiology Challenge 2012
  (Silva, Moody, Scott, Celi and Mark, Comput Cardiol 2012;39:245; Goldberger et al., Circulation 2000;101:e215).
  Open Data Commons Attribution License 1.0.
data:
  format: physionet2012
  path: [data/set-a.tar.gz, data/set-b.tar.gz]
  outcomes: [data/Outcomes-a.txt, data/Outcomes-b.txt]
# Every stay is tested once, in ten folds: one holdout would test only about ten deaths at 90 or over.
targets: ["age=90+"]
methods: [dp]
units: [1, 3, 6, 10]
model: lstm
