## Every setting, at its default. Copy this file, uncomment what you need, and pass it with --config.
## Flags and CACHELATCH_* variables beat it.

## Where requests go; may have a path prefix.
# upstream: https://api.anthropic.com

## Address of the proxy.
# host: 127.0.0.1

## Port of the proxy, 0 for a free one.
# port: 8484

## Address of metrics, health checks and the inspector.
# admin-host: 127.0.0.1

## Their port, 0 for a free one.
# admin-port: 9484

## Token for the inspector; beyond loopback one is made up if none is given. For example:
# admin-token: a-long-random-string

## More host names by which the inspector may be reached.
# admin-allowed-hosts: []

## Enforce, or observe to change nothing and still attribute.
# mode: enforce

## Rules to switch off: tool-order, key-order, betas, ttl, markers, hold.
# disable: []

## Latch, client, 5m, 1h, or auto to choose from measured pauses.
# ttl: latch

## Ping idle conversations while that is expected to cost less than a rewrite.
# keep-alive: false

## The most to spend on pings for one conversation.
# keep-alive-cap: 5

## The most to spend on pings in an hour.
# keep-alive-hourly-cap: 20

## Memory for the requests that pings resend.
# keep-alive-mb: 128

## Betas, with or without their date, to keep on when a client drops them.
# latched-betas:
#   - fast-mode
#   - context-management
#   - effort
#   - structured-outputs
#   - extended-cache-ttl
#   - prompt-caching-scope
#   - cache-editing

## The smallest cold prefix for which siblings wait.
# hold-min-tokens: 4096

## The smallest shortfall in reads that counts as a break.
# break-threshold: 2000

## Ask the API for its own reason for each cache miss.
# diagnostics: false

## Show changed prompt text in the inspector, from memory.
# show-diffs: false

## Add the traffic to this file for replay, with filler in place of text. For example:
# capture: traffic.jsonl

## Repairs to turn on, which change the prompt: system, tools, history, cold-clear.
# repair: []

## Repairs for one client, in place of `repair`. For example:
# clients:
#   nightly-agent:
#     repair:
#       - system
#       - tools

## Tools that can be called again, whose old results cold-clear may clear.
# clearable-tools:
#   - Read
#   - Grep
#   - Glob
#   - LS
#   - WebFetch
#   - WebSearch
#   - read_file
#   - list_files
#   - search_files

## The smallest conversation that cold-clear touches.
# clear-min-tokens: 30000

## Redis or Valkey, to share state between replicas. For example:
# redis: redis://127.0.0.1:6379

## Encrypts the prompt text that repairs keep in Redis. For example:
# redis-key: at-least-32-random-characters-here

## How long a request waits for Redis.
# redis-timeout-ms: 100

## Debug, info, warn, error or silent.
# log-level: info

## Json, pretty, or auto for pretty on a terminal.
# log-format: auto

## How long the upstream may stay silent.
# upstream-timeout: 3660

## How long requests in flight may take to finish after SIGTERM.
# drain-timeout: 600

## Memory for conversations and the ledger; a quarter as much again spares indexing them anew.
# state-mb: 96

## Memory for recent blocks, to locate a change inside one and to hold a trimmed result.
# text-mb: 16

## Memory for request bodies; past it they pass uninspected.
# in-flight-mb: 256

## Prices and minimums, by model. For example:
# models:
#   my-gateway-alias:
#     prices:
#       input: 4
#       write5m: 5
#       write1h: 8
#       read: 0.2
#       output: 20
#     minTokens: 512
