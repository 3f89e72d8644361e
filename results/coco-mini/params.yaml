name: coco-mini
seeds:
- 0
- 1
- 2
systems:
  paper:
    decoder: attention_lstm
    features: regions
    parts:
    - obj
    - loc
    train:
      lr:
  paper-detector:
    decoder: attention_lstm
    features: regions
    parts:
    - detector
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
  centred-mask:
    decoder: attention_lstm
    features: centred
    parts:
    - obj
    - loc
    train:
      lr:
  whole-image:
    decoder: attention_lstm
    features: regions
    parts:
    - obj
    slots: last
    train:
      lr:
  jin:
    decoder: attention_lstm
    features: regions
    parts:
    - obj
    - geometry
    train:
      lr:
  detector-only:
    decoder: attention_lstm
    features: regions
    parts:
    - detector
    train:
      lr:
  jin-detector:
    decoder: attention_lstm
    features: regions
    parts:
    - detector
    - geometry
    train:
      lr:
  soft-attention:
    decoder: attention_lstm
    options:
      gate: true
    features: grid
    parts:
    - conv5
    train:
      lr: 0.03
  hard-attention:
    decoder: attention_lstm
    variant: hard
    features: grid
    parts:
    - conv5
    train:
      optimiser: adamw
      lr: 0.003
      attention_penalty: 0
  att:
    decoder: att
    features: regions
    parts:
    - obj
    slots: last
    train:
      lr: 0.03
  nic:
    decoder: nic
    features: regions
    parts:
    - obj
    slots: last
    train:
      lr: 0.03
      max_steps: 3000
      eval_every: 500
  deepvs:
    decoder: deepvs
    features: regions
    parts:
    - obj
    slots: last
    train:
      lr:
      max_steps: 3000
      eval_every: 500
  m-rnn:
    decoder: m_rnn
    features: regions
    parts:
    - obj
    slots: last
    train:
      lr:
  lrcn:
    decoder: lrcn
    features: regions
    parts:
    - obj
    slots: last
    train:
      lr: 0.1
  transformer:
    decoder: transformer
    options:
      layers: 2
      heads: 4
    features: regions
    parts:
    - obj
    - loc
    train:
      optimiser: adamw
      lr: 0.003
      weight_decay: 0.1
      schedule: cosine
      max_steps: 1000
      dropout: 0.2
      feature_dropout: 0.3
      label_smoothing: 0.1
  plus:
    decoder: grounded
    features: siglip
    parts:
    - siglip
    - geometry
    consensus: true
    judge:
      weights:
        source: distilbert/distilgpt2
        revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa
        sha256: e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b
      epochs: 2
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
  mask_colour:
features:
  regions: {}
  centred: {}
  grid:
    cells: 7
  siglip:
    regions: grid
    cells: 3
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
  schedule: cosine
  halve_every: 500
  patience:
  clip: 25
  eval_every: 300
  max_steps: 1800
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
