# What differs from demo.yaml. FLICKR8K_DIR names your copy.
name: flickr8k

systems:
  paper: {decoder: attention_lstm, features: regions, parts: [obj, loc], train: {lr: 0.01}}
  paper-detector: {decoder: attention_lstm, features: regions, parts: [detector, loc], train: {lr: 0.01}}
  soft-attention: {decoder: attention_lstm, options: {gate: true}, features: grid, parts: [conv5], train: {lr: null}}
  hard-attention: {decoder: attention_lstm, variant: hard, features: grid, parts: [conv5], train: {optimiser: adamw, lr: 0.001, attention_penalty: 0}}
  nic: {decoder: nic, features: regions, parts: [obj], slots: last, train: {lr: null}}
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
      epochs: 1
    train: {optimiser: adamw, lr: 0.003, weight_decay: 0.1, feature_dropout: 0.4, label_smoothing: 0.1}

data:
  source: flickr8k
  karpathy:                 # for the official split, where the copy has no lists
    url: https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip
    bytes: 36745453
    sha256: 4cfd70132527b80933105e5829dc9034eaab9573482e2e680abbab6130244817

detect:
  size: 256
  shard_images: 300

extract:
  mask_colour: null         # the mean of its train split, which is fixed

features:
  regions: {}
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
  lr: 0.03
  eval_every: 1000
  max_steps: 5000
