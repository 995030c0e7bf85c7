description: >-
  SFT, GRPO, CRPO and its three ablations, with three seeds, on real CharacterBench characters. It is sized for two
  hours of two CPU cores, and is no replication of the paper's 8B results.
model: HuggingFaceTB/SmolLM2-135M-Instruct
seeds: [0, 1, 2]

data:
  source: characterbench
  language: en
prompt:
  max_tokens: 224
  long_profile: cut
  explain_form: unless_taught

sft:
  max_items: 240
  attribute_tokens: 12
  epochs: 1
  batch_size: 4
  learning_rate: 1.5e-3
  validation_items: 0

rl:
  methods:
    - grpo
    - crpo
    - {method: crpo, name: no_dual_stream, dual_stream: false}
    - {method: crpo, name: no_adaptation, adaptive_exploitation: false}
    - {method: crpo, name: no_anchor, anchors: 0}
  steps: 5
  groups_per_step: 6
  group_size: 6
  temperature: 0.8
  max_new_tokens: 80
  # Chosen with GRPO and seed 9, on 72 validation items: 3e-4 gave about the same reward, and cut off more replies.
  learning_rate: 1.0e-4
  validation_items: 0
  checkpoint_every: 2

evaluate:
  max_new_tokens: 80
  benchmarks:
    - {name: characterbench, max_items: 80}
    - {name: socialbench, max_items: 24, likelihood: true}
