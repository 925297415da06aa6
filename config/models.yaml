# What cachelatch knows about each model, from Anthropic's published prices as of 2027-01-02.
# To correct or add one, put it under `models:` in your own config file. Only the fields you give are replaced.
#
#   prices           US dollars per million tokens. Without them a model is counted in tokens and shown as unpriced.
#   longPrompt       Prices for the whole request once its prompt is over `over` tokens.
#   minTokens        The shortest prefix that the API caches.
#   contextTokens    The context window, where it is known to be over 200,000.
#   bindsThinking    Thinking blocks are checked against the prompt that preceded them.
#   systemMessages   Takes `role: "system"` messages and tool changes in mid-conversation.
#   stripsThinking   Drops earlier turns' thinking when a new user prompt arrives.
#
# A dated id such as claude-haiku-4-5-20251001 uses the entry without the date.

claude-fable-5-2: &fable-5-2
  prices: { input: 8, write5m: 10, write1h: 16, read: 0.2, output: 40 }
  minTokens: 512
  bindsThinking: true
  systemMessages: true
claude-mythos-5-2: *fable-5-2

claude-fable-5-1: &fable-5-1
  prices: { input: 10, write5m: 12.5, write1h: 20, read: 0.25, output: 50 }
  minTokens: 512
  bindsThinking: true
  systemMessages: true
claude-mythos-5-1: *fable-5-1

claude-fable-5: &fable-5
  prices: { input: 10, write5m: 12.5, write1h: 20, read: 1, output: 50 }
  minTokens: 512
  bindsThinking: false
  systemMessages: true
claude-mythos-5: *fable-5

claude-opus-5-5:
  prices: { input: 4, write5m: 5, write1h: 8, read: 0.2, output: 20 }
  minTokens: 512
  bindsThinking: true
  systemMessages: true
claude-opus-5:
  prices: &opus { input: 5, write5m: 6.25, write1h: 10, read: 0.5, output: 25 }
  minTokens: 512
  bindsThinking: false
  systemMessages: true
claude-opus-4-8: { prices: *opus, minTokens: 1024, bindsThinking: false, systemMessages: true }
claude-opus-4-7: { prices: *opus, minTokens: 2048, bindsThinking: false, systemMessages: false }
claude-opus-4-6: { prices: *opus, minTokens: 4096, bindsThinking: false, systemMessages: false }
claude-opus-4-5: { prices: *opus, minTokens: 4096, bindsThinking: false, systemMessages: false }

claude-sonnet-5-5:
  prices: { input: 2, write5m: 2.5, write1h: 4, read: 0.1, output: 10 }
  minTokens: 512
  bindsThinking: true
  systemMessages: true
claude-sonnet-5:
  prices: { input: 2, write5m: 2.5, write1h: 4, read: 0.2, output: 10 }
  minTokens: 1024
  bindsThinking: false
  systemMessages: false
claude-sonnet-4-6:
  prices: &sonnet-4 { input: 3, write5m: 3.75, write1h: 6, read: 0.3, output: 15 }
  minTokens: 1024
  bindsThinking: false
  systemMessages: false
claude-sonnet-4-5:
  { prices: *sonnet-4, minTokens: 1024, bindsThinking: false, systemMessages: false, stripsThinking: true }

claude-haiku-5-5:
  prices: { input: 0.1, write5m: 0.125, write1h: 0.2, read: 0.01, output: 0.5 }
  longPrompt:
    over: 100000
    prices: { input: 0.5, write5m: 0.625, write1h: 1, read: 0.05, output: 2.5 }
  minTokens: 512
  bindsThinking: true
  systemMessages: true
claude-haiku-4-5:
  prices: { input: 1, write5m: 1.25, write1h: 2, read: 0.1, output: 5 }
  minTokens: 4096
  bindsThinking: false
  systemMessages: false
  stripsThinking: true
