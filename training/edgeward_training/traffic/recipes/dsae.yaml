# The sparse autoencoder for captures.
network:
  architecture: dsae
  preprocessing: [compress, standardise, clip]
  width: 96
  depth: 2
  pretrain_epochs: 1
  learning_rate: 0.01
  batch_size: 1024
  epochs: 40
  max_steps: 3000
  input_noise: 0.15
  label_smoothing: 0.002
search:
  optimiser: butterfly
  population: 3
  evaluations: 9
  max_rows: 100000
  max_steps: 300
  cost_weight: 2
  space:
    width: [64, 96, 128]
    learning_rate: {low: 0.004, high: 0.02}
    sparsity: {low: 0.05, high: 0.4}
