# What differs from demo.yaml: the paper's data and settings.
name: coco

systems:
  paper: {decoder: attention_lstm, features: regions, parts: [obj, loc], train: {lr: null}}
  paper-detector: {decoder: attention_lstm, features: regions, parts: [detector, loc], train: {lr: null}}
  objects-only: {decoder: attention_lstm, features: regions, parts: [obj], train: {lr: null}}
  centred-mask: {decoder: attention_lstm, features: centred, parts: [obj, loc], train: {lr: null}}
  whole-image: {decoder: attention_lstm, features: regions, parts: [obj], slots: last, train: {lr: null}}
  jin: {decoder: attention_lstm, features: regions, parts: [obj, geometry], train: {lr: null}}
  detector-only: {decoder: attention_lstm, features: regions, parts: [detector], train: {lr: null}}
  jin-detector: {decoder: attention_lstm, features: regions, parts: [detector, geometry], train: {lr: null}}
  soft-attention: {decoder: attention_lstm, options: {gate: true}, features: grid, parts: [conv5], train: {lr: null}}
  hard-attention: {decoder: attention_lstm, variant: hard, features: grid, parts: [conv5], train: {lr: null}}
  att: {decoder: att, features: regions, parts: [obj], slots: last, train: {lr: null}}
  nic: {decoder: nic, features: regions, parts: [obj], slots: last, train: {lr: null}}
  deepvs: {decoder: deepvs, features: regions, parts: [obj], slots: last, train: {lr: null}}
  m-rnn: {decoder: m_rnn, features: regions, parts: [obj], slots: last, train: {lr: null}}
  lrcn: {decoder: lrcn, features: regions, parts: [obj], slots: last, train: {lr: null}}
  transformer:
    decoder: transformer
    options: {layers: 6, heads: 8}
    features: regions
    parts: [obj, loc]
    train: {optimiser: adamw, lr: 0.0003, weight_decay: 0.05, schedule: cosine, max_steps: 60000, hidden: 512, dropout: 0.1, label_smoothing: 0.1}
  plus:
    decoder: grounded
    features: siglip
    parts: [siglip, geometry]
    consensus: true
    judge:
      weights:
        source: distilbert/distilgpt2
        revision: 2290a62682d06624634c1f46a6ad5be0f47f38aa
        sha256: e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b
      epochs: 2
    train: {optimiser: adamw, lr: 0.0005, weight_decay: 0.05, schedule: cosine, max_steps: 60000, feature_dropout: 0.2, label_smoothing: 0.1}

data:
  source: coco
  train2014:
    url: https://s3.amazonaws.com/images.cocodataset.org/zips/train2014.zip
    bytes: 13510573713
    sha256: ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775
  val2014:
    url: https://s3.amazonaws.com/images.cocodataset.org/zips/val2014.zip
    bytes: 6645013297
    sha256: fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0
  annotations2014:
    url: https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2014.zip
    bytes: 252872794
    sha256: 031296bbc80c45a1d1f76bf9a90ead27e94e99ec629208449507a4917a3bf009
  annotations2017:
    url: https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2017.zip
    bytes: 252907541
    sha256: 113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268
  karpathy:
    url: https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip
    bytes: 36745453
    sha256: 4cfd70132527b80933105e5829dc9034eaab9573482e2e680abbab6130244817

detect:
  detector: faster_rcnn
  weights:
    source: torchvision
    revision: null
    sha256: 258fb6c6
  size: 800
  shard_images: 4096

extract:
  mask_colour: null         # the mean of its train split, which is fixed

features:
  regions: {}
  centred: {}
  grid: {cells: 14}
  siglip:
    regions: grid           # boxes would run the detector
    cells: 3
    weights:
      source: google/siglip2-base-patch16-224
      revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2
      sha256: 612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b

train:
  hidden: 1000
  lr: 0.01                  # the paper's, for every row but plus
  schedule: halving
  halve_every: 20000
  eval_every: 5000
  max_steps: 160000
