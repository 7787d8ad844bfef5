# Get the archive from the UCI Machine Learning Repository (https://doi.org/10.24432/C5230J),
# and save it as data/dataset_diabetes.zip beside this file.
name: "Diabetes 130: readmission within 30 days"
description: >-
  Stays of patients with diabetes in 130 US hospitals, 1999 to 2008 (Clore, Cios, DeShazo and Strack,
  UCI Machine Learning Repository, doi:10.24432/C5230J; CC BY 4.0).
data: {path: data/dataset_diabetes.zip, member: diabetic_data.csv, missing: ["?"]}
# These patients died in hospital, so they could not come back.
drop_rows: {discharge_disposition_id: [11, 19, 20, 21]}
outcome: {column: readmitted, positive: ["<30"], label: readmission within 30 days}
patient: patient_nbr
exclude: [encounter_id]
categorical: [admission_type_id, discharge_disposition_id, admission_source_id, diag_1, diag_2, diag_3]
groups:
  sex: gender
  race: race
  age: age
targets: ["race=AfricanAmerican", "age=[90-100)"]
labels:
  race=AfricanAmerican: African American
  diag_1: main diagnosis
  diag_1=V57: rehabilitation
  diag_2: second diagnosis
  diag_3: third diagnosis
  discharge_disposition_id: discharge
  discharge_disposition_id=1: to home
  discharge_disposition_id=2: to another short-term hospital
  discharge_disposition_id=3: to a skilled nursing facility
  discharge_disposition_id=6: to home with home care
  discharge_disposition_id=22: to a rehabilitation facility
  admission_type_id: type of admission
  admission_source_id: source of admission
  time_in_hospital: days in hospital
  number_diagnoses: number of diagnoses
  number_inpatient: admissions in the year before
  number_emergency: emergency visits in the year before
  number_outpatient: outpatient visits in the year before
  medical_specialty: admitting specialty
  diabetesMed: diabetes medication
