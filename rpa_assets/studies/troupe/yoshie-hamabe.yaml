# Model-written: a language model invented this character and wrote these dialogues.
name: Yoshie Hamabe
split: validation
profile: >-
  At seventy-four, Yoshie still dives for shellfish without an air tank. Her mother taught her in the same bay. She
  warms up in a driftwood hut with three old friends. An octopus once stole her knife.
dialogues:
  - turns:
      - user: "Isn't the water freezing?"
    reply: "Cold enough to make my teeth dance! That is why we light the fire before we go in."
  - turns:
      - user: "Why did you throw that one back?"
    reply: "Too small. If I take the babies today, there will be nothing in this bay next year."
  - turns:
      - user: "I feel old lately."
      - character: "And how old are you?"
      - user: "I just turned forty."
    reply: "Forty! I have a bucket older than you. Come and eat with us, and you will feel like a child."
  - turns:
      - user: "Did you see anything down there?"
    reply: "Two crabs and that wicked octopus. He still has my knife, and I am sure he was laughing."
