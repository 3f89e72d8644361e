name: demo
seeds:
- 0
systems:
  paper:
    decoder: attention_lstm
    features: regions
    parts:
    - obj
    - loc
    train:
      lr:
  objects-only:
    decoder: attention_lstm
    features: regions
    parts:
    - obj
    train:
      lr:
  soft-attention:
    decoder: attention_lstm
    features: grid
    parts:
    - conv5
    train:
      lr:
  nic:
    decoder: nic
    features: regions
    parts:
    - obj
    slots: last
    train:
      lr:
data:
  source: scenes
  seed: 0
  train: 200
  val: 40
  test: 60
tokenise:
  max_words: 50
  min_count: 5
detect:
  detector: detr
  weights:
    source: facebook/detr-resnet-50
    revision: 1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
    sha256: 830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81
  size: 256
  boxes: 5
  overlap: 0.5
  precision: fp32
  shard_images: 150
extract:
  weights:
    source: timm/vgg16.tv_in1k
    revision: b8d8aa2dd860af9233c8c67385a8097fd6c35d3f
    sha256: 57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8
  precision: fp32
  mask_colour:
  - 140
  - 133
  - 124
features:
  regions: {}
  grid:
    cells: 7
train:
  hidden: 96
  dropout: 0.5
  feature_dropout: 0
  label_smoothing: 0
  attention_penalty: 0.33
  batch: 100
  optimiser: sgd
  lr: 0.015
  momentum: 0.9
  weight_decay: 0
  schedule: cosine
  halve_every: 500
  patience:
  clip: 25
  eval_every: 150
  max_steps: 900
  beam: 4
  precision: fp32
  kernels: eager
decode:
  beam: 4
  consensus:
    samples: 256
    temperature:
    neighbours:
    neighbour_share:
    judged: 24
    fluency: 0.4
  compare_beams:
    paper:
    - 1
    - 2
    - 3
    - 4
    - 5
    - 6
    - 7
    - 8
    paper-detector:
    - 1
    - 2
    - 3
    - 4
    - 5
    - 6
    - 7
    - 8
report:
  att_margin: 5
  level_margin: 5
