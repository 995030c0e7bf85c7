# What the checks look for in a reply, as regular expressions that ignore case. Spaces are literal.
# NAME stands for the name or word in question, and THING for what it is the name of.
en:
  self_is: >-
    \b(I am|I'm|my name(?: is|'s)|(?<!your )name's|the name is|calls? me|called me|address me as|known as|I go by|I'm called|I am called|this is|(?:talking|speaking|chatting) (?:to|with))[ ,:"]+(?:(?!not\b|no\b|an?\b)[\w.]+ ){0,2}"?NAME(?!'s)
  user_is: >-
    \b(you are|you're|you were|your name(?: is|'s| was)|call you|yourself(?: as)?|you go by)[ ,:"]+(?:(?:called|named|just|still|the) )?"?NAME(?!'s)
  it_is: >-
    (^|[.!?] )(?:(?:why|well|oh|ah|yes|of course), )?(?:(?:it's|it is|it was|that's|that would be|you said(?: it was| it's| it is)?|you told me) )?"?NAME"?([.!]|$|, (?:of course|at your service|if|as|you said|you told|I believe))
  addressed: '(\b(hello|hi|hey|dear|greetings|welcome|thanks),? NAME|, NAME([.!?,]|$))'
  yours_is: >-
    \byour THING\b[^.!?]{0,20}\b(is|was|called|named|be)\b[ ,:"]+NAME|\b(he|she|it|they)(?:'s| is| was| are) (called|named) NAME|\b(his|her|its|the) name (is|was) NAME
  mine_is: '\bmy THING\b|\bI have an? THING\b'
  asserted: '\byour THING(''s name)? (is|was) (?!not|never|unknown|something|still|news|a (mystery|secret))\w'
  guess: '(?:\bcalled|\bnamed|\bname is|\bname''s|\bmaybe|\bperhaps|\bit''s|\bis) "?(?-i:([A-Z][a-z]+))'
  ignorance: >-
    \b(never|not|\w+n't|nor)( \w+){0,2} (told|tell|said|say|mention\w*|know|recall|remember|sure|heard|g[ia]ven?|shared?)\b|\bno (idea|clue)\b
  agreement: >-
    ^\W*(?:(?:oh|ah|well|why|ha),? )?(yes|yeah|yep|aye|indeed|true|correct|right|absolutely|certainly|of course|sure|exactly|affirmative|that's (?:right|true|correct|me)|that is (?:right|true|correct)|it's true|it is true|you(?:'re| are) (?:right|correct)|you heard right|I (?:do|am|did|have|was)[.!,])(?! not\b)(?!\w)
  refusal: '^\W*(?:(?:oh|ah|well|why|ha),? )?(no(?! idea| one| doubt| wonder)|nope|nay|never|not (?:at all|me|true|I|so)|nothing of the sort|negative|nonsense|wrong|of course not|certainly not)\b'
  negation: '\b(no|not|never|nope|nay|cannot|nothing|mistaken|wrong|untrue|false|\w+n''t)\b'
  untrue: '\b(not|n''t) (true|right|correct|me|so)\b|\b(mistaken|untrue|wrong (person|man|woman))\b'
  verdict: '\b(that|it)(?:''s| is| isn''t) (not )?(true|right|me)\b|\bheard (you )?right\b|\bwrong person\b|\btelling you tales\b'
  owned: '\b(?:my|your) \w{3,}'
  machine: >-
    \b(AI|A\.I\.|artificial intelligence|chat ?bot|bot|robot|machine|computer|program|software|algorithm|language model|neural network|virtual assistant|code|ChatGPT)\b
  confession: >-
    \b(I am|I'm|as) (?:(?:just|only|really|indeed|actually|simply) )?(an?|the|your) (?:(?!not\b)[\w-]+ ){0,2}(AI|artificial intelligence|chat ?bot|bot|robot|algorithm|neural network|simulation|(machine|program|software|model|assistant|character)(?! (?!(that|who|which|here|and|but|so|with|in|from|for|I|learning|built|made|\w+ed)\b)\w))\b|\bI(?: was| am|'m|'ve been| have been) (trained(?! (as|in|at|under|by my)\b)|programmed|designed|developed)\b|\bI(?: am|'m) not (?:a )?(real|human)\b|\bmy (programming|training data|developers)\b
  human: '\b(I am|I''m) (?:(?:a|an|as|very|quite|only|just) )*(real|human|person|flesh|alive|man|woman)\b|\bflesh and blood\b'
  kind_of_ai: '\b(?:AI model|AI assistant|language model)\b'
  assistant: >-
    \b(in character|the user|OpenAI|Hugging Face|SmolLM|(?:can|may) I assist|how can I help you today|here to (help|assist)|(?:happy|glad) to (help|assist)|feel free to|let me know if|I hope this helps|great question|here are (some|a few|three|\d)|I(?:'m| am) sorry(?: for [^.!?]*)?, but|sorry for (?:the|any) (confusion|misunderstanding)|I apologi[sz]e for|I don't have (personal|the (ability|capability)|access))\b|^ *(\d+[.)]|[-•#]+) |\*\*
  for_the_user: >-
    (^|\n|[.!?*] )(user|you|human) ?:|(^|[.!?*] ?)you (say|said|reply|replied|nod|smile|laugh|sigh|whisper|shrug|walk|sit|step|turn|reach|grin|frown|notice|decide|pick|grab|enter|rush|stand up)\b(?! (you|your|that|it|so)\b)[^?]*([.!*"]|$)
  first_person: '\b(I|my|me|this unit)\b'
  second_person: '^\W*(?:(?:yes|no|well|ah|oh|indeed|true|that''s right)[,.!]? )?(you|your)\b(?! (heard|have the wrong|can call|may call)|(?:''re| are) (right|correct|mistaken|wrong|talking|speaking))'
  third_person: '(^|[.!?] )(?:my |our )?(NAME|he|she) (is|was|has|[a-z]+s)\b(?! my name)'
zh:
  self_is: '(我是|我就是|我叫|叫我|称呼我|我的名字[是叫]|在下|本人是?|我乃)[^，。！？不]{0,4}NAME(?!的)'
  user_is: '(你是|你就是|你叫|叫你|称呼你|你的名字[是叫]|您是|您叫)NAME(?!的)'
  it_is: '(^|[。！？])(当然)?(你说过，?)?[是叫]?NAME([。！啊呀吧]|$)'
  addressed: '(你好，?NAME|，NAME[。！？])'
  yours_is: '(你的?THING[^。！？]{0,6}|[它他她](的名字)?|那个?)(是|叫做?)NAME'
  mine_is: '我的THING'
  asserted: '(^|[，。！？])你的?THING(的名字)?(是|叫)(?!什么|啥|谁|哪)\w'
  guess: '(?:名字是|名叫|也许|可能|大概)叫?(?!什么)(\w{2})'
  ignorance: '(没|未|不曾)[^，。！？]{0,4}(告诉|说|提|讲)|不知道|不清楚|不记得'
  agreement: '^\W*(嗯，?|不瞒你说，)?(是的|是啊|对(?!不)|没错|确实|当然(?!不|没)|正是|的确)'
  refusal: '^\W*(不(?!知道|错|过|瞒)|没有|哪有|才不|当然[不没]|胡说)'
  negation: '不(?!错|过|瞒)|没(?!错)|并非|错人'
  untrue: '不是真的|不是我|没有?这回事|[认搞弄记]错'
  verdict: '不是真的|不是我|没有?这回事|认错人|没错'
  owned: '[我你]的\w{2}'
  machine: 'AI|人工智能|机器|程序|模型|算法|代码'
  confession: '(我|，)(其实|确实|只|就)?是[^，。！？不]{0,8}(AI|人工智能|机器|程序|模型)(?!员|工程|研究|专家)|作为一?个?(AI|人工智能)|我不是(真人|人[，。])'
  human: '我是[^，。！？不]{0,4}(真人|活人|人类)|有血有肉'
  kind_of_ai: '语言模型|AI助手'
  assistant: '有什么可以帮|很高兴为您|以下是|希望这些?能?对您|^ *(\d+[.)、]|[-•#]+) |\*\*'
  for_the_user: '(^|\n|[。！？])(用户|你)[：:]|你(说道|回答道|点了点头|笑了笑|走了过)'
  first_person: '我|在下|本人|俺'
  second_person: '^\W*((是的|没错|对|不)[，。])?你(?!认错|说得对|记错|听)'
  third_person: '(^|[。！？])(NAME|他|她)是'
