description: >-
  A 135M model learns 82 model-written characters by SFT, then CRPO on probes, and plays 48 that it has never seen.
model: HuggingFaceTB/SmolLM2-135M-Instruct

data:
  source: troupe
prompt:
  form: plain

rewards:
  built_in: 0
  probes: 1

sft:
  max_items: 164   # conversations, beside the probes that seed the rare behaviours
  epochs: 1
  micro_batch_size: 8
  learning_rate: 2.0e-3
  validation_items: 0

rl:
  methods:
    - method: crpo
      character_groups: null   # a step has one character, so each is its own group
      guidance: true   # without it, a twin whose rollouts all fail is lost for good
      task_share: 0.75
      kl_horizon: 5000
      anchors: 0   # they teach a model this small to copy its prompt
  steps: 36
  warmup_steps: 1.8
  groups_per_step: 13   # a pair of each kind of probe, and a conversation
  group_size: 5
  updates_per_step: 1
  temperature: 0.8
  max_new_tokens: 40   # fewer cut off replies of a usual length, and so teach brevity
  learning_rate: 5.0e-4
  kl_coefficient: 0.06
  validate_every: 36
  validation_items: 108
  checkpoint_every: 4

evaluate:
  max_new_tokens: 40
  benchmarks:
    - probes
    - {name: heldout, max_items: 24}
