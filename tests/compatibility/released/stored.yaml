format: 1
model: model
data: {source: cast}
prompt: {form: plain}
rewards:
  built_in: 0
  marks: {weight: 1, rubric: rubric.yaml}
lora: {rank: 2, modules: [q_proj, v_proj]}
sft: {epochs: 1, batch_size: 2, validation_items: 0, learning_rate: 0.01}
rl:
  methods: [crpo, grpo]
  character_groups: null
  steps: 2
  groups_per_step: 2
  group_size: 4
  max_new_tokens: 8
  validation_items: 0
  learning_rate: 0.01
  checkpoint_every: 1
evaluate: {max_new_tokens: 8, temperature: 1}
compute: {dtype: float32}
