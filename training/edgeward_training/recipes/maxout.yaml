# Our default for the maxout network.
network:
  architecture: maxout
  splits: 192
  width: 64
  depth: 2
  rank: 2
  learning_rate: 0.01
  batch_size: 256
  epochs: 60
  max_steps: 5000
  dropout: 0.1
search:
  optimiser: walrus
  population: 3
  evaluations: 21
  max_weights: 150000
  max_steps: 800
  space:
    width: [32, 64, 96]
    depth: [1, 2, 3]
    rank: [2, 3]
    learning_rate: {low: 0.002, high: 0.03}
    weight_decay: {low: 0.003, high: 0.3}
