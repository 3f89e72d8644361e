name: coco-mini
seeds:
- 0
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
train:
  hidden: 256
  dropout: 0.5
  attention_penalty: 0.33
  batch: 100
  lr: 0.01
  momentum: 0.9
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
