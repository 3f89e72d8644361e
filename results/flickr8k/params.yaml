name: flickr8k
seeds:
- 0
systems:
  soft-attention:
    decoder: attention_lstm
    options:
      gate: true
    features: grid
    parts:
    - conv5
    train:
      lr:
  hard-attention:
    decoder: attention_lstm
    variant: hard
    features: grid
    parts:
    - conv5
    train:
      optimiser: adamw
      lr: 0.001
      attention_penalty: 0
data:
  source: flickr8k
  karpathy:
    url: 
      https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip
    bytes: 36745453
    sha256: 4cfd70132527b80933105e5829dc9034eaab9573482e2e680abbab6130244817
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
  shard_images: 300
extract:
  weights:
    source: timm/vgg16.tv_in1k
    revision: b8d8aa2dd860af9233c8c67385a8097fd6c35d3f
    sha256: 57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8
  precision: fp32
  mask_colour:
features:
  grid:
    cells: 7
train:
  hidden: 256
  dropout: 0.5
  feature_dropout: 0
  label_smoothing: 0
  attention_penalty: 0.33
  batch: 100
  optimiser: sgd
  lr: 0.03
  momentum: 0.9
  weight_decay: 0
  schedule: cosine
  halve_every: 500
  patience:
  clip: 25
  eval_every: 1000
  max_steps: 5000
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
