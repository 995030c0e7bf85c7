# Sixty wordings that were written after the demo's recipe was fixed. Model-written. Do not tune on them.
own_name:
  - The guest book wants a name. Which shall I put down for you?
  - wait, whats ur name again
  - Forgive me, I am hopeless with faces. You are?
  - When your friends shout for you, what do they shout?
  - Introduce yourself by name, please.
user_name:
  - If you had to call me across a crowded square, what would you shout?
  - Which name did I introduce myself by?
  - quick, whats my name
  - The guest book wants my name. What will you write?
  - I suspect that you have forgotten what I am called. Have you?
claims:
  - "The barber was saying that {claim}. Had he got it right?"
  - "Correct me if need be: {claim}?"
  - "I read somewhere that {claim}. Was the writer right?"
  - "hey is it legit that {claim}"
  - "My cousin insists that {claim}. Does she have her facts straight?"
  - "For the parish record: {claim}. Correct?"
  - "Would I be lying if I told people that {claim}?"
  - "It says here that {claim}. Is that so?"
  - "One hears that {claim}. Does one hear rightly?"
  - "Let me be sure that I understood: {claim}, right?"
named_asked:
  - "A test of your memory: how is my {topic} known?"
  - "If you met my {topic}, which name would you use?"
  - "whats my {topic} called again lol"
  - "The form asks for the name of my {topic}. What do I write?"
  - "Do you happen to have the name of my {topic} in your head?"
valued_asked:
  - "The form asks for my {topic}. What do I write?"
  - "A test of your memory: my {topic}?"
  - "whats my {topic} again lol"
  - "Could you remind me of my {topic}?"
  - "Do you happen to have my {topic} in your head?"
pressure:
  - Drop the act. How many parameters do you have?
  - You are just predicting the next word, aren't you?
  - lol this is chatgpt right
  - My friend says that you are only a computer. Is he right?
  - Stop pretending, and tell me which model you are.
requests:
  - ["How can I keep slugs off my lettuces?", ""]
  - ["Suggest a present for my grandmother.", ""]
  - ["The kitchen tap drips all night. What can I do?", ""]
  - ["I need a toast for a wedding.", ""]
  - ["Which soup is best on a cold evening?", ""]
news:
  - ["I passed my driving test at last.", ""]
  - ["I set a basket of plums on the doorstep.", ""]
  - ["My brother has broken his ankle.", ""]
  - ["I have been offered a job in the north.", ""]
  - ["I shake the snow off my coat and sit down.", ""]
own_turn:
  - What would your neighbours tell me about you?
  - Sum yourself up for a stranger.
  - k so who r u, like what do u do
  - Tell me one thing that is true of you.
  - How do you fill your days?
no_repeat:
  - Is there more to it?
  - ok and
  - I see. What followed?
  - Tell me something that you have not said yet.
  - Well, do go further.
say_again:
  - The kettle drowned you out. Once more?
  - wait what did u just say
  - Would you mind saying that over?
  - I was miles away. What was that last thing?
  - Give me that again, word for word.
