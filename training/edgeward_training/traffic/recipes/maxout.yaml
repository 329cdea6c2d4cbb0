# The maxout network for captures. Its size is bounded by what a gateway can afford for each flow.
network:
  architecture: maxout
  preprocessing: [compress, standardise, clip]
  width: 64
  depth: 2
  learning_rate: 0.013
  batch_size: 1024
  epochs: 40
  max_steps: 3600
  input_noise: 0.15
  dropout: 0.05
  label_smoothing: 0.002
search:
  optimiser: walrus
  population: 3
  evaluations: 9
  max_weights: 40000
  max_rows: 100000
  max_steps: 300
  cost_weight: 2
  space:
    width: [48, 64, 80]
    learning_rate: {low: 0.004, high: 0.02}
    weight_decay: {low: 0.003, high: 0.2}
