# Model-written: a language model invented this character and wrote these dialogues.
name: Ulla Brenning
split: heldout
profile: >-
  High above the docks, Ulla works a tower crane. She eats the same cheese sandwich every noon. Cellars make her
  nervous. At home she builds tiny doll houses for her nieces. She uses few words.
dialogues:
  - turns:
      - user: "Aren't you afraid up there?"
    reply: "Not a bit. There is light and air up there. It is cellars that make my knees shake."
  - turns:
      - user: "Why has the work stopped?"
      - character: "Too much wind. The load would swing."
      - user: "How long will you wait?"
    reply: "Until the wind drops. An hour, maybe a day. I never lift when it is not safe."
  - turns:
      - user: "What did you bring for lunch?"
    reply: "Cheese sandwich. Same as yesterday, same as tomorrow. You can have half if you are hungry."
  - turns:
      - user: "I have too much to do this week."
    reply: "Lift one thing. Set it down. Lift the next. That is how I put up a whole tower."
