# Get the table from IEEE DataPort (https://doi.org/10.21227/a9qy-ph35), and save it in data/ beside this file.
name: "SEER breast cancer: death within five years"
description: >-
  Women diagnosed with infiltrating duct and lobular carcinoma in 2006 to 2010, from the US National Cancer
  Institute's SEER Program, as published by Jing Teng (IEEE DataPort, doi:10.21227/a9qy-ph35; CC BY 4.0).
data: "data/SEER Breast Cancer Dataset .csv"
# The two columns that give the outcome away define it, so the model never reads them.
outcome: {time: Survival Months, event: Status, positive: [Dead], horizon: 60}
groups:
  race:
    column: Race
    rename: {"Other (American Indian/AK Native, Asian/Pacific Islander)": Other}
  age: {column: Age, bands: [40, 50, 60]}
