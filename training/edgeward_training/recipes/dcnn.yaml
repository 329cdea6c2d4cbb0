# Our default for the convolutional network. It was developed on a few thousand rows, which is
# why it is regularised harder than the other two.
network:
  architecture: dcnn
  splits: 512
  channels: [4, 8, 8]
  dense: [128, 64]
  learning_rate: 0.003
  batch_size: 128
  epochs: 40
  max_steps: 4000
  weight_decay: 0.3
  dropout: 0.3
  input_noise: 0.5
  label_smoothing: 0.03
  balance: 0.5
search:
  optimiser: planet
  population: 4
  evaluations: 12
  max_steps: 1000
  space:
    channels: [[4, 8, 8], [8, 16, 16]]
    dense: [[64, 32], [128, 64], [256, 64]]
    learning_rate: {low: 0.001, high: 0.01}
    dropout: [0.1, 0.3, 0.5]
    input_noise: [0.2, 0.5, 0.8]
