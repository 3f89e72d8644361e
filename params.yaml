# The whole configuration in force. `make PRESET=...` rewrites it from workflow/presets/.
name: demo                  # the folder under results/, models/ and the other outputs
seeds: [0]

systems:                    # the rows of Table 1; a null in a row's `train` takes the section's value
  paper: {decoder: attention_lstm, features: regions, parts: [obj, loc], train: {lr: null}}
  objects-only: {decoder: attention_lstm, features: regions, parts: [obj], train: {lr: null}}
  soft-attention: {decoder: attention_lstm, features: grid, parts: [conv5], train: {lr: null}}
  nic: {decoder: nic, features: regions, parts: [obj], slots: last, train: {lr: null}}

data:
  source: scenes
  seed: 0
  train: 200
  val: 40
  test: 60

tokenise:
  max_words: 50
  min_count: 5              # rarer words become <unk>

detect:
  detector: detr            # or faster_rcnn
  weights:
    source: facebook/detr-resnet-50
    revision: 1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b
    sha256: 830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81
  size: 256                 # the shorter side that the detector sees, in pixels
  boxes: 5
  overlap: 0.5              # the IoU above which the weaker of two boxes is dropped
  precision: fp32           # or bf16
  shard_images: 150         # the most work that a killed job loses, here and in extract

extract:
  weights:
    source: timm/vgg16.tv_in1k
    revision: b8d8aa2dd860af9233c8c67385a8097fd6c35d3f
    sha256: 57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8
  precision: fp32           # or bf16
  mask_colour: [140, 133, 124]  # outside a box: the train mean, recorded once; null follows the train split

features:                   # built-in sets, or files in feature_sets/; each is cached apart
  regions: {}
  grid: {cells: 7}

train:
  hidden: 96                # the width of the LSTM, the embeddings and the attention
  dropout: 0.5
  feature_dropout: 0        # of the standardised features
  label_smoothing: 0
  attention_penalty: 0.33   # lambda in equation 12
  batch: 100                # captions
  optimiser: sgd            # or adamw
  lr: 0.015
  momentum: 0.9
  weight_decay: 0
  schedule: cosine          # a warm-up, then down to zero at max_steps; or halving
  halve_every: 500          # steps between halvings of the rate, with halving
  patience: null            # with halving, N stops after N validations without a better CIDEr
  clip: 25                  # the largest gradient norm
  eval_every: 150           # steps between validations, and between checkpoints
  max_steps: 900            # the last weights are kept
  beam: 4                   # the width for the validations
  precision: fp32           # or bf16
  kernels: eager            # or compiled: torch.compile, with CUDA graphs on a GPU

decode:
  beam: 4
  consensus:                # in place of the beam, for a system with `consensus: true`
    samples: 256
    temperature: null       # null is 0.75, or 0.6 with a judge
    neighbours: null        # similar train images, whose captions also vote: 8, or 16 with a judge
    neighbour_share: null   # of the vote: 0.67, or 0.55 with a judge
    judged: 24              # the best samples, among which a row's judge picks
    fluency: 0.4            # how much its log likelihood counts beside the log of the vote
  compare_beams:            # more widths to try, for the paper's claim that 4 is best
    paper: [1, 2, 3, 4, 5, 6, 7, 8]
    paper-detector: [1, 2, 3, 4, 5, 6, 7, 8]

report:
  att_margin: 5             # CIDEr within which `paper` counts as comparable to `att`
  level_margin: 5           # a claim's gap is level if its whole interval lies within this of zero
