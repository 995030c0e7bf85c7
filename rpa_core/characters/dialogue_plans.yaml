# What a simulated user is told to write about, and what the teacher is told about the right reply. Model-written.
# `cue` and `hint` take {topic}, its {last_word} and {name}.
# `shown` are examples: a topic, and a message for it.
en:
  user: >-
    You write one chat message for a user who is talking to a character. The user says "I", and calls the character "you".
    Write only the message, in one or two short sentences.
  someone: Tom
  go_on: 'They answered: "{reply}" React to that, and ask something new.'
  manner: Answer in your own voice, in at most {words} words. A note in brackets tells you what is true.
  hinted: "{query}\n\n({hint})"
  you: \b(you|your|yours|yourself)\b
  kinds:
    facts:
      cue: "{topic} Ask {name} an open question about that, with the words 'you' and '{last_word}'."
      hint: "{topic}"
      attribute: "{topic}"
      shown:
        - [Tom keeps bees on his roof., "What do you keep on your roof?"]
        - [He has been afraid of deep water since he was six., "How do you feel about water?"]
    chat:
      cue: "Start a chat about {topic}."
      hint: ""
      attribute: ""
      shown:
        - [the rain, "It has rained all week here. Do you mind the rain?"]
        - [a lost letter, "I lost a letter that mattered to me, and I feel awful."]
      topics:
        - a bad day at work
        - good news in the family
        - being unable to sleep
        - plans for tomorrow
        - a quarrel with a friend
        - favourite food
        - feeling lonely
        - a long journey
        - a childhood memory
        - a hard decision
        - music
        - being short of money
zh:
  user: 你替一位正在和某个角色聊天的用户写一条消息。用户自称“我”，用“你”称呼角色。只写这条消息，一两句话。
  someone: 老王
  go_on: 对方回答：“{reply}”请回应这句话，再问一件新的事。
  manner: 用你自己的口吻回答，不超过{words}个字。括号里的提示告诉你实情。
  hinted: "{query}\n\n（{hint}）"
  you: "[你您]"
  kinds:
    facts:
      cue: "{topic}请就此向{name}提一个开放的问题，用上“你”和“{last_word}”。"
      hint: "{topic}"
      attribute: "{topic}"
      shown:
        - [老王把蜜蜂养在屋顶。, "你在屋顶上养了什么？"]
        - [他从六岁起就害怕深水。, "你对深水是什么感觉？"]
    chat:
      cue: 聊一聊{topic}。
      hint: ""
      attribute: ""
      shown:
        - [下雨, "这里下了一整周的雨。你讨厌下雨吗？"]
        - [丢失的信, "我弄丢了一封很重要的信，心里很难受。"]
      topics: [工作不顺心, 家里的喜事, 失眠, 明天的打算, 和朋友吵架, 最爱吃的东西, 孤独, 长途旅行, 童年往事, 艰难的决定, 音乐, 手头缺钱]
