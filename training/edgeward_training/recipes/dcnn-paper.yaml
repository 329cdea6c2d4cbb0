# PODCNN-LWID as published. docs/papers.md lists what the paper leaves open.
network:
  architecture: dcnn
  preprocessing: [impute, standardise]
  channels: [32, 64, 128]
  dense: [512, 128]
  dropout: 0.01
  learning_rate: 0.01
  schedule: constant
  batch_size: 64
  epochs: 25
  max_steps: 1500
  weight_decay: 0
search:
  optimiser: planet
  fitness: error
  population: 3
  evaluations: 9
  max_weights: 1000000
  max_steps: 400
  space:
    learning_rate: {low: 0.0003, high: 0.03}
    dropout: [0, 0.01, 0.1, 0.3]
    kernel: [3, 5]
