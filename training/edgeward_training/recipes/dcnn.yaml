# Our default for the convolutional network. It was developed on a few thousand rows, which is
# why it blends rows and is regularised harder than the other two.
network:
  architecture: dcnn
  splits: 512
  channels: [4, 8, 8]
  dense: [128, 64]
  fill_to: 30000
  learning_rate: 0.005
  batch_size: 256
  epochs: 8
  max_steps: 2500
  weight_decay: 0.3
  dropout: 0.1
  input_noise: 0.2
  label_smoothing: 0.02
  balance: 0.3
search:
  optimiser: planet
  population: 4
  evaluations: 12
  max_steps: 600
  space:
    channels: [[4, 8, 8], [8, 16, 16]]
    dense: [[64, 32], [128, 64], [256, 64]]
    learning_rate: {low: 0.002, high: 0.01}
    dropout: [0, 0.1, 0.2]
    blend: [0.15, 0.25, 0.4]
