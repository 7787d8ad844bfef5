'`DoublePrioritizedClassifier` | 2,000,000 × 5, 2 coded': 0.76
'`audit` | 2,000,000 rows': 1400.0
'`audit` | 500 rows': 38.0
'`check` | 2,000,000 × 5, 2 coded': 1.1
'`check` | 500 × 5,000, 1 coded': 4.4
'`lightgbm` | 500 × 5, 2 coded; 50 trees': 0.85
'`lightgbm` | SEER-sized, 50,000 rows; 50 trees': 0.75
'`logistic` | 2,000 × 5,000, 1 coded': 0.8
'`logistic` | SEER-sized, 50,000 rows': 26.0
'`lstm`, an epoch | 1 layer of 256, batch 64; 640 stays of 48 hours': 1.2
'`lstm`, an epoch | 2 layers of 64, batch 64; 640 stays of 48 hours': 1.6
'`lstm`, an epoch | `decomp`; 240 stays of 80 hours': 1.0
'`lstm`, an epoch | `ihm`; 4,000 stays of 48 hours': 4.7
'`mlp`, an epoch | 2,000,000 × 5, 2 coded; 2 layers of 20, batch 20': 74.0
'`mlp`, an epoch | 20,000 × 5, 1 coded; 2 layers of 20, batch 20': 100.0
'`mlp`, an epoch | 4,000 × 5,000, 1 coded; 2 layers of 20, batch 20': 2.5
'`mlp`, an epoch | SEER-sized, 250,000 rows; 2 layers of 20, batch 20': 31.0
'`mlp`, an epoch | SUPPORT2; 2 layers of 20, batch 20': 54.0
'`mlp`, an epoch | SUPPORT2; 2 layers of 20, batch 256': 9.1
'`mlp`, an epoch | SUPPORT2; 2 layers of 512, batch 20': 2.7
'`mlp`, an epoch | SUPPORT2; 2 layers of 512, batch 256': 2.2
'`mlp`, an epoch | SUPPORT2; 24 layers of 64, batch 20': 11.0
'`mlp`, the best of the paper''s 27 | SUPPORT2': 60.0
'`mlp`, the worst of the paper''s 27 | SUPPORT2': 15.0
'`predict` | 2,000,000 × 5, 2 coded': 2.0
'`predict` | 500 × 5,000, 1 coded': 1.1
'`run_study` | 50,000 × 100, 1 coded; 9 networks': 11.0
'`run_study` | 500 × 5, 2 coded; 150 networks': 22.0
'`run` | 2,000,000 × 5, 2 coded; 2 networks': 26.0
'`run` | 500 × 5, 2 coded; 150 networks': 10.0
'`run` | 500 × 5,000, 1 coded; 45 networks': 1.1
'`run`, DP alone | SEER-sized, 250,000 rows, 2 epochs; 20 networks': 9.4
'`run`, DP alone | SUPPORT2; 850 networks': 44.0
'`submit`, on two cores | 500 × 5, 2 coded': 0.83
'`submit`, on two cores | SUPPORT2; DP alone': 0.78
reading `decomp` | 5,000 stays: 1.5
reading `events` | 5,000 stays: 1.3
reading `ihm` | 10,000 stays: 2.1
reading `physionet2012` | 8,000 stays: 2.1
reading `physionet2019` | 8,000 stays: 1.6
two train workers | SUPPORT2; DP alone: 1.0
