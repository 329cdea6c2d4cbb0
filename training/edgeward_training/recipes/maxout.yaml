# Our default for the maxout network.
network:
  architecture: maxout
  width: 64
  depth: 2
  rank: 2
  learning_rate: 0.01
  batch_size: 256
  epochs: 60
  max_steps: 8000
search:
  optimiser: walrus
  population: 4
  evaluations: 16
  max_weights: 120000
  max_steps: 1500
  space:
    width: [32, 64, 96, 128]
    depth: [2, 3]
    rank: [2, 3]
    learning_rate: {low: 0.002, high: 0.03}
    weight_decay: {low: 0.001, high: 0.1}
