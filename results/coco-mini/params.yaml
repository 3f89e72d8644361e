name: coco-mini
seeds:
- 0
- 1
- 2
systems:
- system: paper
  decoder: attention_lstm
  features: regions
  parts:
  - obj
  - loc
- system: paper-detector
  decoder: attention_lstm
  features: regions
  parts:
  - detector
  - loc
- system: objects-only
  decoder: attention_lstm
  features: regions
  parts:
  - obj
- system: centred-mask
  decoder: attention_lstm
  features: centred
  parts:
  - obj
  - loc
- system: whole-image
  decoder: attention_lstm
  features: regions
  parts:
  - obj
  slots: last
- system: jin
  decoder: attention_lstm
  features: regions
  parts:
  - obj
  - geometry
- system: soft-attention
  decoder: attention_lstm
  features: grid
  parts:
  - conv5
- system: hard-attention
  decoder: attention_lstm
  variant: hard
  features: grid
  parts:
  - conv5
- system: att
  decoder: att
  features: regions
  parts:
  - obj
  slots: last
- system: nic
  decoder: nic
  features: regions
  parts:
  - obj
  slots: last
  train:
    lr: 0.03
- system: deepvs
  decoder: deepvs
  features: regions
  parts:
  - obj
  slots: last
- system: m-rnn
  decoder: m_rnn
  features: regions
  parts:
  - obj
  slots: last
- system: lrcn
  decoder: lrcn
  features: regions
  parts:
  - obj
  slots: last
  train:
    lr: 0.03
- system: plus
  decoder: grounded
  features: siglip
  parts:
  - siglip
  - geometry
  consensus: true
  train:
    optimiser: adamw
    lr: 0.004
    weight_decay: 0.2
    schedule: cosine
    max_steps: 1350
    feature_dropout: 0.5
    label_smoothing: 0.1
data:
  source: coco-mini
  image_url: https://s3.amazonaws.com/images.cocodataset.org/
  annotations2017:
    url: 
      https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2017.zip
    bytes: 252907541
    sha256: 113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268
tokenise:
  max_words: 50
  min_count: 5
detect:
  detector: detr
  weights:
    source: facebook/detr-resnet-50
    revision: 1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
    sha256: 830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81
  size: 320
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
features:
  regions: {}
  centred: {}
  grid:
    cells: 7
  siglip:
    weights:
      source: google/siglip2-base-patch16-224
      revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2
      sha256: 612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b
train:
  hidden: 256
  dropout: 0.5
  feature_dropout: 0
  label_smoothing: 0
  attention_penalty: 0.33
  batch: 100
  optimiser: sgd
  lr: 0.01
  momentum: 0.9
  weight_decay: 0
  schedule: halving
  halve_every: 750
  clip: 25
  eval_every: 125
  patience: 4
  max_steps: 2500
  beam: 4
  precision: fp32
  kernels: eager
decode:
  beam: 4
  consensus:
    samples: 256
    temperature: 0.75
    neighbours: 8
    neighbour_share: 0.67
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
report:
  resamples: 10000
  att_margin: 5
