# yaml-language-server: $schema=../../schemas/agent.schema.json
name: my-fleet-supervisor
description: Answers a shop's customers by asking specialists.
template: supervisor.md.j2
tool_choice: required # without it, the model answers from memory
calls: # each implies the connection, the tool and the grant
  - my-fleet-shipping
  - my-fleet-returns
