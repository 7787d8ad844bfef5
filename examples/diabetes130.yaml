# Get the archive from the UCI Machine Learning Repository (https://doi.org/10.24432/C5230J),
# and save it as data/dataset_diabetes.zip beside this file.
name: "Diabetes 130: readmission within 30 days"
description: >-
  Stays of patients with diabetes in 130 US hospitals, 1999 to 2008 (Clore, Cios, DeShazo and Strack,
  UCI Machine Learning Repository, doi:10.24432/C5230J; CC BY 4.0).
data: {path: data/dataset_diabetes.zip, member: diabetic_data.csv, missing: ["?"]}
# These patients died in hospital, so they could not come back.
drop_rows: {discharge_disposition_id: [11, 19, 20, 21]}
outcome: {column: readmitted, positive: ["<30"]}
patient: patient_nbr
exclude: [encounter_id]
categorical: [admission_type_id, discharge_disposition_id, admission_source_id, diag_1, diag_2, diag_3]
groups:
  sex: gender
  race: race
  age: age
targets: ["race=AfricanAmerican", "age=[90-100)"]
