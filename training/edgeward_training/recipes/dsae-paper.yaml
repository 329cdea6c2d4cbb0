# IDCPRO-DLM as published. docs/papers.md lists what the paper leaves open.
selection: {method: poor_and_rich, population: 10, evaluations: 60, error_weight: 1}
network:
  architecture: dsae
  preprocessing: [impute, standardise]
  activation: sigmoid
  batch_norm: false
  width: 64
  depth: 2
  sparsity: 0.1
  sparsity_weight: 0.1
  pretrain_epochs: 5
  learning_rate: 0.01
  schedule: constant
  batch_size: 256
  epochs: 50
  max_steps: 8000
  weight_decay: 1.0e-6
  decoupled_decay: false
search:
  optimiser: butterfly
  fitness: error
  population: 6
  evaluations: 18
  max_weights: 100000
  max_steps: 1500
  space:
    width: [32, 64, 128]
    depth: [2, 3]
    learning_rate: {low: 0.001, high: 0.03}
    sparsity: {low: 0.02, high: 0.3}
    sparsity_weight: {low: 0.01, high: 3}
    weight_decay: {low: 1.0e-7, high: 1.0e-4}
