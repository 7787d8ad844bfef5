'`DoublePrioritizedClassifier` | 2,000,000 × 5, 2 coded': 0.79
'`adasyn` | 200,000 × 4, none coded': 0.4
'`audit().alerts` | 10,010,146 scores': 2.4
'`audit()` of 200 hospitals | 300,000 rows': 2.4
'`audit()` of alerts | 1,000,000 rows': 1.0
'`audit()` with follow-up | 300,000 rows': 44.0
'`audit()` with weights | 300,000 rows': 210.0
'`audit` | 2,000,000 rows': 1900.0
'`audit` | 500 rows': 10.0
'`check` | 100,000 rows': 1.7
'`check` | 2,000,000 × 5, 2 coded': 0.78
'`check` | 500 × 5, 2 coded': 1.8
'`check` | 500 × 5,000, 1 coded': 3.5
'`distant` | 200,000 × 4, none coded': 0.67
'`dp-adasyn` | 200,000 × 4, none coded': 0.38
'`export` of `boost`, with its card | 50,000 rows': 1.0
'`export` of an `estimator` | 50,000 rows': 0.089
'`init` | 100,000 rows': 0.2
'`lightgbm` | 500 × 5, 2 coded; 50 trees': 1.2
'`lightgbm` | SEER-sized, 50,000 rows; 50 trees': 0.75
'`logistic` | 2,000 × 5,000, 1 coded': 0.88
'`logistic` | SEER-sized, 50,000 rows': 21.0
'`logistic` | SUPPORT2': 2.2
'`lstm`, an epoch | 1 layer of 256, batch 64; 640 stays of 48 hours': 1.2
'`lstm`, an epoch | 2 layers of 64, batch 64; 640 stays of 48 hours': 1.4
'`lstm`, an epoch | `decomp`; 240 stays of 80 hours': 1.2
'`lstm`, an epoch | `ihm`; 4,000 stays of 48 hours': 4.6
'`mlp`, an epoch | 2,000,000 × 5, 2 coded; 2 layers of 20, batch 20': 110.0
'`mlp`, an epoch | 20,000 × 5, 1 coded; 2 layers of 20, batch 20': 160.0
'`mlp`, an epoch | 4,000 × 5,000, 1 coded; 2 layers of 20, batch 20': 4.1
'`mlp`, an epoch | SEER-sized, 250,000 rows; 2 layers of 20, batch 20': 45.0
'`mlp`, an epoch | SUPPORT2; 2 layers of 20, batch 20': 82.0
'`mlp`, an epoch | SUPPORT2; 2 layers of 20, batch 256': 14.0
'`mlp`, an epoch | SUPPORT2; 2 layers of 512, batch 20': 3.1
'`mlp`, an epoch | SUPPORT2; 2 layers of 512, batch 256': 2.4
'`mlp`, an epoch | SUPPORT2; 24 layers of 64, batch 20': 11.0
'`mlp`, the best of the paper''s 27 | SUPPORT2': 98.0
'`mlp`, the worst of the paper''s 27 | SUPPORT2': 20.0
'`monitor()` | 300,000 rows': 5.7
'`monitor` | 2,000,000 rows in 24 months': 0.8
'`monitor` | 5,000 rows in 24 months': 0.97
'`nearmiss1` | 200,000 × 4, none coded': 0.62
'`nearmiss3` | 200,000 × 4, none coded': 0.32
'`predict` | 2,000,000 × 5, 2 coded': 1.6
'`predict` | 500 × 5, 2 coded': 1.7
'`predict` | 500 × 5,000, 1 coded': 0.84
'`run_study` by `sites` | 100,000 rows': 1.4
'`run_study` of DP and crossfit | 50,000 rows': 2.1
'`run_study` of `group-dro` | 100,000 rows': 1.8
'`run_study` of a `score` | 5,000 rows': 0.66
'`run_study` of a `score` | 50,000 rows': 1.0
'`run_study` of an `estimator` | 5,000 rows': 0.42
'`run_study` of an `estimator` | 50,000 rows': 0.25
'`run_study` with weights, competing events and a rule as its target | 100,000 rows': 2.6
'`run_study` | 50,000 × 100, 1 coded; 9 networks': 5.6
'`run_study` | 500 × 5, 2 coded; 150 networks': 5.3
'`run` | 2,000,000 × 5, 2 coded; 2 networks': 21.0
'`run` | 500 × 5, 2 coded; 150 networks': 3.9
'`run` | 500 × 5,000, 1 coded; 45 networks': 0.62
'`run`, DP alone | 300,000 × 17, 6 coded; one fold of ten; 85 networks': 72.0
'`run`, DP alone | SEER-sized, 250,000 rows, 2 epochs; 20 networks': 9.0
'`run`, DP alone | SUPPORT2; 850 networks': 42.0
'`run`, once finished | 2,000,000 × 5, 2 coded; 2 networks': 9.3
'`run`, once finished | 500 × 5, 2 coded; 150 networks': 4.9
'`run`, once finished | 500 × 5,000, 1 coded; 45 networks': 8.3
'`search()` | 300,000 rows': 7.7
'`status` | one study': 0.44
'`submit`, on two cores | 500 × 5, 2 coded': 0.87
'`submit`, on two cores | SUPPORT2; DP alone': 0.67
'`validate()` | 300,000 rows': 1.0
'`validate` | 1,000 rows': 12.0
'`validate` | 1,000,000 rows': 1000.0
alert figures | 10,010,146 scores, in no order: 4.0
reading `.sav` | 200,000 × 20, 5 coded: 0.63
reading `decomp` | 5,000 stays: 1.9
reading `events` | 5,000 stays: 2.0
reading `ihm` | 10,000 stays: 2.2
reading `physionet2012` | 8,000 stays: 3.7
reading `physionet2019` | 8,000 stays: 1.6
reading `seer-ascii` | 200,000 tumours: 2.1
reading `seerstat` | 500,000 tumours: 0.64
the report | 2,000,000 × 5, 2 coded; 2 networks: 0.077
the report | 500 × 5, 2 coded; 150 networks: 0.068
the report | 500 × 5,000, 1 coded; 45 networks: 0.062
two train workers | SUPPORT2; DP alone: 1.3
