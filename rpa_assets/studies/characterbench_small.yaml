description: >-
  GRPO and CRPO on real CharacterBench characters, with SocialBench as a second test. It is sized for two CPU cores:
  prompts are cut short, and the samples are too small to tell the methods apart.
model: HuggingFaceTB/SmolLM2-135M-Instruct

data:
  source: characterbench
  language: en
prompt:
  max_tokens: 224
  long_profile: cut
  explain_form: unless_taught

sft:
  max_items: 120
  attribute_tokens: 12
  epochs: 1
  batch_size: 2
  learning_rate: 1.5e-3
  validation_items: 12

rl:
  keep: last   # the methods are compared after the same number of steps
  methods: [grpo, crpo]
  steps: 3
  groups_per_step: 6
  group_size: 5
  temperature: 0.8
  max_new_tokens: 80
  learning_rate: 1.0e-4
  validate_every: 3
  validation_items: 12
  checkpoint_every: 1

evaluate:
  max_new_tokens: 80
  benchmarks:
    - name: characterbench
      max_items: 36
    - name: socialbench
      max_items: 24
