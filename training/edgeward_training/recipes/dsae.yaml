# Our default for the sparse autoencoder.
network:
  architecture: dsae
  splits: 192
  width: 128
  depth: 2
  learning_rate: 0.01
  batch_size: 256
  epochs: 60
  max_steps: 5000
search:
  optimiser: butterfly
  population: 6
  evaluations: 18
  max_steps: 800
  space:
    width: [64, 128, 192]
    depth: [2, 3]
    learning_rate: {low: 0.002, high: 0.03}
    sparsity: {low: 0.05, high: 0.4}
    sparsity_weight: {low: 0.001, high: 0.1}
