# Our default for the convolutional network.
network:
  architecture: dcnn
  channels: [8, 16, 16]
  dense: [128, 64]
  learning_rate: 0.005
  batch_size: 128
  epochs: 60
  max_steps: 4000
search:
  optimiser: planet
  population: 4
  evaluations: 12
  max_steps: 1000
  space:
    channels: [[4, 8, 8], [8, 16, 16], [16, 32, 32]]
    dense: [[64, 32], [128, 64], [256, 64]]
    learning_rate: {low: 0.001, high: 0.02}
    weight_decay: {low: 0.001, high: 0.1}
