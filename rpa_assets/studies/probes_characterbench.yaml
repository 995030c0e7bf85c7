description: >-
  Training on probes with real CharacterBench characters: SFT, GRPO, CRPO, and MOA with and without its moving weights,
  with three seeds. The primary measure is `probes`. It takes about three hours of one CPU core.
model: HuggingFaceTB/SmolLM2-135M-Instruct
seeds: [0, 1, 2]

data:
  source: characterbench
  language: en
  dimensions: [memory_consistency, attribute_consistency_bot, attribute_consistency_human]
prompt:
  form: plain
  max_tokens: 384
  long_profile: cut

judges:
  light: {kind: light}

rewards:
  built_in: 0
  probes: 1

sft:
  max_items: 64
  epochs: 1
  micro_batch_size: 4
  learning_rate: 2.0e-3
  validation_items: 0

rl:
  methods:
    - grpo
    - {method: crpo, character_groups: null, task_share: 0.75, anchors: 0, kl_horizon: 5000}
    - moa
    - {method: moa, name: moa_fixed, dynamic_weights: false}
  steps: 16
  groups_per_step: 13   # a pair of each kind of probe, and a conversation
  group_size: 5
  updates_per_step: 1
  temperature: 0.8
  max_new_tokens: 26
  learning_rate: 3.0e-4
  kl_coefficient: 0.06
  validation_items: 0   # so the methods are compared at their last step
  checkpoint_every: 4

evaluate:
  max_new_tokens: 40
  benchmarks:
    - {name: probes, max_items: 252}
    - {name: characterbench, max_items: 48}   # what training never aimed at, by the light judge
