# The convolutional network for captures, with far fewer channels than the paper's.
network:
  architecture: dcnn
  preprocessing: [compress, standardise, clip]
  channels: [4, 8, 8]
  dense: [96, 48]
  learning_rate: 0.0076
  weight_decay: 0.028
  batch_size: 512
  epochs: 40
  max_steps: 3000
  input_noise: 0.15
  dropout: 0.05
  label_smoothing: 0.002
search:
  optimiser: planet
  population: 3
  evaluations: 6
  max_rows: 100000
  max_steps: 250
  cost_weight: 2
  space:
    dense: [[64, 32], [96, 48]]
    learning_rate: {low: 0.004, high: 0.02}
    weight_decay: {low: 0.003, high: 0.2}
