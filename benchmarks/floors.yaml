'`DoublePrioritizedClassifier` | 2,000,000 × 5, 2 coded': 0.8
'`adasyn` | 200,000 × 4, none coded': 0.34
'`audit().alerts` | 10,010,146 scores': 1.9
'`audit` | 2,000,000 rows': 1100.0
'`audit` | 500 rows': 12.0
'`check` | 2,000,000 × 5, 2 coded': 0.69
'`check` | 500 × 5, 2 coded': 1.5
'`check` | 500 × 5,000, 1 coded': 2.9
'`distant` | 200,000 × 4, none coded': 0.47
'`dp-adasyn` | 200,000 × 4, none coded': 0.35
'`lightgbm` | 500 × 5, 2 coded; 50 trees': 0.84
'`lightgbm` | SEER-sized, 50,000 rows; 50 trees': 0.77
'`logistic` | 2,000 × 5,000, 1 coded': 0.87
'`logistic` | SEER-sized, 50,000 rows': 26.0
'`lstm`, an epoch | 1 layer of 256, batch 64; 640 stays of 48 hours': 1.2
'`lstm`, an epoch | 2 layers of 64, batch 64; 640 stays of 48 hours': 1.4
'`lstm`, an epoch | `decomp`; 240 stays of 80 hours': 1.1
'`lstm`, an epoch | `ihm`; 4,000 stays of 48 hours': 4.6
'`mlp`, an epoch | 2,000,000 × 5, 2 coded; 2 layers of 20, batch 20': 74.0
'`mlp`, an epoch | 20,000 × 5, 1 coded; 2 layers of 20, batch 20': 92.0
'`mlp`, an epoch | 4,000 × 5,000, 1 coded; 2 layers of 20, batch 20': 2.8
'`mlp`, an epoch | SEER-sized, 250,000 rows; 2 layers of 20, batch 20': 32.0
'`mlp`, an epoch | SUPPORT2; 2 layers of 20, batch 20': 54.0
'`mlp`, an epoch | SUPPORT2; 2 layers of 20, batch 256': 9.1
'`mlp`, an epoch | SUPPORT2; 2 layers of 512, batch 20': 2.6
'`mlp`, an epoch | SUPPORT2; 2 layers of 512, batch 256': 2.1
'`mlp`, an epoch | SUPPORT2; 24 layers of 64, batch 20': 12.0
'`mlp`, the best of the paper''s 27 | SUPPORT2': 60.0
'`mlp`, the worst of the paper''s 27 | SUPPORT2': 14.0
'`monitor` | 2,000,000 rows in 24 months': 0.42
'`monitor` | 5,000 rows in 24 months': 0.7
'`nearmiss1` | 200,000 × 4, none coded': 0.44
'`nearmiss3` | 200,000 × 4, none coded': 0.24
'`predict` | 2,000,000 × 5, 2 coded': 1.4
'`predict` | 500 × 5, 2 coded': 1.8
'`predict` | 500 × 5,000, 1 coded': 0.79
'`run_study` | 50,000 × 100, 1 coded; 9 networks': 4.8
'`run_study` | 500 × 5, 2 coded; 150 networks': 5.6
'`run` | 2,000,000 × 5, 2 coded; 2 networks': 16.0
'`run` | 500 × 5, 2 coded; 150 networks': 4.0
'`run` | 500 × 5,000, 1 coded; 45 networks': 0.58
'`run`, DP alone | SEER-sized, 250,000 rows, 2 epochs; 20 networks': 6.7
'`run`, DP alone | SUPPORT2; 850 networks': 32.0
'`run`, once finished | 2,000,000 × 5, 2 coded; 2 networks': 19.0
'`submit`, on two cores | 500 × 5, 2 coded': 0.76
'`submit`, on two cores | SUPPORT2; DP alone': 0.66
'`validate` | 1,000 rows': 9.4
'`validate` | 1,000,000 rows': 480.0
alert figures | 10,010,146 scores, in no order: 3.0
reading `decomp` | 5,000 stays: 1.5
reading `events` | 5,000 stays: 1.8
reading `ihm` | 10,000 stays: 2.3
reading `physionet2012` | 8,000 stays: 4.1
reading `physionet2019` | 8,000 stays: 1.9
reading `seerstat` | 500,000 tumours: 0.43
the report | 2,000,000 × 5, 2 coded; 2 networks: 0.078
the report | 500 × 5, 2 coded; 150 networks: 0.06
the report | 500 × 5,000, 1 coded; 45 networks: 0.06
two train workers | SUPPORT2; DP alone: 1.3
