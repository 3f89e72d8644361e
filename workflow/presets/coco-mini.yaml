# What differs from demo.yaml.
name: coco-mini

systems:
  paper: {decoder: attention_lstm, features: regions, parts: [obj, loc], train: {lr: null}}
  paper-detector: {decoder: attention_lstm, features: regions, parts: [detector, loc], train: {lr: null}}
  objects-only: {decoder: attention_lstm, features: regions, parts: [obj], train: {lr: null}}
  centred-mask: {decoder: attention_lstm, features: centred, parts: [obj, loc], train: {lr: null}}
  whole-image: {decoder: attention_lstm, features: regions, parts: [obj], slots: last, train: {lr: null}}
  jin: {decoder: attention_lstm, features: regions, parts: [obj, geometry], train: {lr: null}}
  detector-only: {decoder: attention_lstm, features: regions, parts: [detector], train: {lr: null}}
  jin-detector: {decoder: attention_lstm, features: regions, parts: [detector, geometry], train: {lr: null}}
  soft-attention: {decoder: attention_lstm, options: {gate: true}, features: grid, parts: [conv5], train: {lr: 0.03}}
  hard-attention: {decoder: attention_lstm, variant: hard, features: grid, parts: [conv5], train: {optimiser: adamw, lr: 0.003, attention_penalty: 0}}
  att: {decoder: att, features: regions, parts: [obj], slots: last, train: {lr: 0.03}}
  nic: {decoder: nic, features: regions, parts: [obj], slots: last, train: {lr: 0.03, max_steps: 3000, eval_every: 500}}
  deepvs: {decoder: deepvs, features: regions, parts: [obj], slots: last, train: {lr: null, max_steps: 3000, eval_every: 500}}
  m-rnn: {decoder: m_rnn, features: regions, parts: [obj], slots: last, train: {lr: null}}
  lrcn: {decoder: lrcn, features: regions, parts: [obj], slots: last, train: {lr: 0.1}}
  transformer:
    decoder: transformer
    options: {layers: 2, heads: 4}
    features: regions
    parts: [obj, loc]
    train: {optimiser: adamw, lr: 0.003, weight_decay: 0.1, schedule: cosine, max_steps: 1000, dropout: 0.2, feature_dropout: 0.3, label_smoothing: 0.1}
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
    train: {optimiser: adamw, lr: 0.004, weight_decay: 0.2, schedule: cosine, max_steps: 1350, feature_dropout: 0.5, label_smoothing: 0.1}

data:
  source: coco-mini         # the images of workflow/presets/coco-mini.csv
  image_url: https://s3.amazonaws.com/images.cocodataset.org/
  annotations2017:
    url: https://s3.amazonaws.com/images.cocodataset.org/annotations/annotations_trainval2017.zip
    bytes: 252907541
    sha256: 113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268

detect:
  size: 320
  shard_images: 300

extract:
  mask_colour: null         # the mean of its train split, which is fixed

features:
  regions: {}
  centred: {}
  grid: {cells: 7}
  siglip:
    regions: grid           # boxes would run the detector
    cells: 3
    weights:
      source: google/siglip2-base-patch16-224
      revision: 75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2
      sha256: 612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b

train:
  hidden: 256
  lr: 0.01
  eval_every: 300
  max_steps: 1800
