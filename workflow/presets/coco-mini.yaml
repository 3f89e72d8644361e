# What differs from demo.yaml.
name: coco-mini

systems:
- {system: paper, decoder: attention_lstm, features: regions, parts: [obj, loc]}
- {system: paper-detector, decoder: attention_lstm, features: regions, parts: [detector, loc]}
- {system: objects-only, decoder: attention_lstm, features: regions, parts: [obj]}
- {system: centred-mask, decoder: attention_lstm, features: centred, parts: [obj, loc]}
- {system: whole-image, decoder: attention_lstm, features: regions, parts: [obj], slots: last}
- {system: jin, decoder: attention_lstm, features: regions, parts: [obj, geometry]}
- {system: soft-attention, decoder: attention_lstm, features: grid, parts: [conv5]}
- {system: hard-attention, decoder: attention_lstm, variant: hard, features: grid, parts: [conv5]}
- {system: att, decoder: att, features: regions, parts: [obj], slots: last}
- {system: nic, decoder: nic, features: regions, parts: [obj], slots: last, train: {lr: 0.03}}
- {system: deepvs, decoder: deepvs, features: regions, parts: [obj], slots: last}
- {system: m-rnn, decoder: m_rnn, features: regions, parts: [obj], slots: last}
- {system: lrcn, decoder: lrcn, features: regions, parts: [obj], slots: last, train: {lr: 0.03}}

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

features:
  regions: {}
  centred: {}
  grid: {cells: 7}

train:
  hidden: 256
  halve_every: 750
  eval_every: 125
  max_steps: 2500
