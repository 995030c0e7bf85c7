description: >-
  MOA against fixed weights on real PersonaGym personas, with a 135M model and the four light rubric scorers. A local
  teacher writes what SFT and guidance learn from. It is sized for a CPU, so its samples are small.
model: HuggingFaceTB/SmolLM2-135M-Instruct

data:
  source: personagym
prompt:
  form: thought
  explain_form: unless_taught

rewards:
  built_in: 0
  role_knowledge: 0.25
  role_style: 0.25
  instruction_following: 0.25
  diversity: 0.25

teacher:
  source: HuggingFaceTB/SmolLM2-360M-Instruct
  max_items: 64
  validation_items: 0
  thought_tokens: 32
  reply_tokens: 44

sft:
  learn_from: teacher
  epochs: 1.5
  batch_size: 2
  learning_rate: 1.5e-3

rl:
  keep: last   # the methods are compared after the same number of steps
  methods:
    - grpo
    - moa
    - {method: moa, name: moa_plain, form: plain}
    - ppo
  # At this scale a reward rises only when the same few prompts return at every step.
  max_items: 3
  groups_per_step: 3
  group_size: 6
  steps: 12
  updates_per_step: 1
  temperature: 0.8
  max_new_tokens: 80
  learning_rate: 2.0e-4
  validate_every: 12
  validation_items: 10
  checkpoint_every: 1

evaluate:
  max_new_tokens: 80
  benchmarks:
    - {name: heldout, max_items: 60}
