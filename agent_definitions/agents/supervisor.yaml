# yaml-language-server: $schema=../../schemas/agent.schema.json
name: mn-law-supervisor
description: Answers Minnesota traffic and car law questions by asking specialists.
template: supervisor.md.j2
vars: {fallback: mn-law-outside}
calls: # each implies the connection, the tool and the grant
  - mn-law-speeding
  - mn-law-phone
  - mn-law-dwi
  - mn-law-reckless
  - mn-law-lemon
  - mn-law-accidents
  - mn-law-outside
tool_choice: required # without it, the model answers from memory
