# Get training set A from https://physionet.org/content/challenge-2019/, and save it in data/ beside this file.
name: "PhysioNet 2019: sepsis, hour by hour"
description: >-
  20,336 stays in intensive care at Beth Israel Deaconess Medical Center, from the PhysioNet/Computing in Cardiology
  Challenge 2019 (Reyna, Josef, Jeter et al., Crit Care Med 2020;48:210). CC BY 4.0. An hour is an event from six
  hours before the onset of sepsis.
data: {format: physionet2019, path: data/training_setA.tar.gz}
# One training run, to save time. Remove `repeats` for verdicts.
protocol: {kind: holdout, split: [0.7, 0.15, 0.15], repeats: 1}
targets: ["age=80-89"]
methods: [dp]
units: [1, 2, 4, 8]
model: {kind: lstm, hidden: [32], epochs: 30, patience: 5}
