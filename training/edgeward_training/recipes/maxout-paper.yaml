# DMN-WO as published. docs/papers.md lists what the paper leaves open.
selection: {method: rfe_anova, keep: 15}
network:
  architecture: maxout
  preprocessing: [impute, standardise]
  batch_norm: false
  width: 500 # these five are for --search none; the paper does not say which values won
  depth: 1
  rank: 2
  weight_std: 0.1
  bias_std: 0.1
  learning_rate: 1.0e-5
  schedule: constant
  batch_size: 256
  epochs: 100
  max_steps: 20000
  weight_decay: 0
  refine_evaluations: 190
search:
  optimiser: walrus
  fitness: squared_error
  population: 8
  evaluations: 56
  max_weights: 50000
  max_steps: 2000
  from_settings: false
  space:
    width: [5, 50, 500, 5000]
    depth: [1, 5, 9, 13, 17, 21]
    rank: [2, 3, 4]
    weight_std: [0.001, 0.01, 0.1, 0.5, 1]
    bias_std: [0.1, 0.5, 1]
